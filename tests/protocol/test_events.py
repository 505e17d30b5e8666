import json
import re
from pathlib import Path

import yaml

import jupyter_sessions
from jupyter_sessions.host.http.app import EVENT_SCHEMA
from tests.support.steps import IDLE, action, details, prompted, try_create
from tests.support.waiting import eventually

PACKAGE = Path(jupyter_sessions.__file__).parent


def test_the_history_is_emitted_as_jupyter_events_that_fit_their_schema(jupyter):
    server, heard = jupyter(), []

    async def listen(logger, schema_id, data):
        heard.append(data)

    server.app.event_logger.add_listener(schema_id=EVENT_SCHEMA, listener=listen)
    api = server.api
    key = api.command(f"echo up hidden; {IDLE}", purpose=action(), env={"A": "hidden"}, ready={"text": "up"})
    eventually(lambda: details(api, key)["readiness"] == "ready")
    api.command(IDLE, purpose=action())
    api.post(f"{key}/rerun")
    try_create(api, shell="none")
    api.post(f"{prompted(api)}/restart")
    api.post("force-kill", cwd=api.cwd)
    history = api.get("history")["events"][::-1]
    eventually(lambda: len(heard) >= len(history))
    assert heard == history and "hidden" not in str(heard)
    kinds = {"created", "ready", "adopted", "exited", "superseded", "failed", "restarted", "closed"}
    assert {event["event"] for event in heard} == kinds


def test_the_schema_names_every_kind_of_event_in_the_source():
    schema = yaml.safe_load((PACKAGE / "host/http/event.yaml").read_text())
    source = "".join(path.read_text() for path in PACKAGE.rglob("*.py"))
    kinds = set(re.findall(r'history\.add\(\s*"([\w-]+)"', source))
    assert "recovered" in kinds and kinds <= set(schema["properties"]["event"]["enum"])


def test_the_history_keeps_its_newest_events_in_bounded_space(threaded, inside, monkeypatch):
    monkeypatch.setattr("jupyter_sessions.store.history.MAX_EVENTS", 4)
    api = threaded().api
    for number in range(7):
        api.delete(api.command(IDLE, sessionId=f"s{number}"))
    assert [event["sessionId"] for event in api.get("history")["events"]] == ["s6", "s6", "s6", "s5"]
    stored = (inside.sessions / "stores/0/history.jsonl").read_text().strip().splitlines()
    assert 4 <= len(stored) <= 8 and json.loads(stored[-1]) == api.get("history")["events"][0]
