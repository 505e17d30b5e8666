"""A dev stack as one."""

import json
import re
import urllib.request

import psutil
import pytest

import jupyter_sessions as js
from jupyter_sessions.output import merging
from jupyter_sessions.output.log import LogWriter
from tests.queues.steps import lines, until_lines
from tests.support.waiting import eventually


def service(name, needs=()):
    command = f"trap 'echo {name} >> stops; exit' INT; echo {name} >> starts; echo {name} is up; sleep 600"
    return f'{name} = {{ command = "{command}", ready = {{ text = "is up" }}, needs = {list(needs)} }}'


@pytest.fixture
def stack(here):
    actions = [
        service("db", ["migrate"]),
        service("web", ["db"]),
        service("worker", ["web"]),
        service("admin", ["db"]),
    ]
    actions += [
        'migrate = "echo migrated"',
        'dev = { needs = ["web", "worker"] }',
        'data = { needs = ["db"] }',
    ]
    (here / "jupyter-sessions.toml").write_text("\n".join(["[actions]", *actions]))
    return here


def live():
    return sorted(each.name for each in js.list_sessions() if each.status == "running")


def test_its_run_succeeds_the_list_shows_its_members_and_stop_goes_in_order(stack, cli):
    assert js.run("dev").succeeded
    assert "running (db ready, web ready, worker ready)" in cli("list").stdout
    assert "dev · stopped · db stopped, web stopped, worker stopped" in cli("stop", "dev").stdout
    assert (lines(stack / "stops"), live()) == (["worker", "web", "db"], [])


def test_a_member_that_has_died_shows(stack, cli):
    js.run("dev")
    psutil.Process(js.get("worker").pid).kill()
    eventually(lambda: "degraded (db ready, web ready, worker killed)" in cli("list", "--failed").stdout)
    assert "worker killed" in cli("wait", "dev", code=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize("other", ["admin", "data"])
def test_what_something_else_needs_is_spared(stack, cli, other):
    js.run("dev")
    js.start(other)
    assert f'Left running: db, which "{other}" needs.' in cli("stop", "dev").stdout
    assert "db" in live()
    assert "Left running: db" in cli("restart", "dev").stdout
    cli("stop", other)
    assert "Left running" not in cli("stop", "dev").stdout
    assert live() == []


def test_restart_stops_and_starts_its_members_in_order(stack, cli):
    js.run("dev")
    assert "dev · running" in cli("restart", "dev").stdout
    assert (lines(stack / "stops"), lines(stack / "starts")) == (
        ["worker", "web", "db"],
        ["db", "web", "worker"] * 2,
    )


def test_its_log_is_that_of_its_members_by_time(stack, cli):
    group = js.run("dev")
    wanted = ["migrate | migrated", "db      | db is up", "web     | web is up", "worker  | worker is up"]
    assert cli("logs", "dev").stdout.splitlines() == group.output().splitlines() == wanted
    assert cli("logs", "worker", "d?", "-n", "2").stdout.splitlines() == [
        "db     | db is up",
        "worker | worker is up",
    ]
    assert re.fullmatch(r"[\d-]{10} [\d:.]{12} web is up\n", cli("logs", "--timestamps", "web").stdout)


def test_a_followed_log_goes_through_a_members_restart_and_ends_with_the_last(stack, cli):
    js.run("dev")
    follower = cli.begin("logs", "-f", "--grep", "worker", "dev")
    assert "worker is up" in follower.stdout.readline()
    js.get("worker").restart().wait_for("is up")
    assert "worker is up" in follower.stdout.readline()
    js.get("dev").stop()
    assert cli.finish(follower).stdout == ""


def test_a_sweeps_log_has_each_jobs_lines_once(here, cli):
    js.sweep(
        command="printf 'a$'; sleep 0.02; echo $n", over={"n": range(1, 21)}, name="s", jobs=2, wait=False
    )
    followed = cli("logs", "-f", "s").stdout.splitlines()
    assert sorted(re.sub(" +", " ", line) for line in followed) == sorted(
        f"s-{n} | a${n}" for n in range(1, 21)
    )


def test_lines_are_merged_by_the_time_of_their_ends_under_coloured_names(tmp_path, monkeypatch):
    logs = {
        name: LogWriter(str((tmp_path / name).mkdir() or tmp_path / name), 1 << 20) for name in ("a", "bb")
    }
    writes = [("a", b"1%\r"), ("bb", b"\x1b[1mone\x07\r\n"), ("a", b"100%\r\nx"), ("bb", b"two\n")]
    for second, (name, data) in enumerate(writes, 1):
        monkeypatch.setattr("time.time_ns", lambda second=second: second * 10**9)
        logs[name].append(data)
    for log in logs.values():
        log.close()
    parts = [merging.Part(name, str(tmp_path / name), 0, log.end, 0) for name, log in logs.items()]
    text = "".join(merging.merged(parts, names=True, timestamps=False, colour=True))
    a, b = "\x1b[36ma  | \x1b[0m", "\x1b[33mbb | \x1b[0m"
    assert text.splitlines() == [f"{b}one", f"{a}100%", f"{a}x", f"{b}two"]


def test_a_dependant_learns_where_a_service_is_which_keeps_its_port(here):
    (here / "jupyter-sessions.toml").write_text("""
        [actions]
        "web-2" = { command = "python -m http.server -b 127.0.0.1 $PORT", ready = { port = "auto" } }
        probe = { command = "echo $WEB_2_PORT $WEB_2_URL", needs = ["web-2"] }
    """)
    port, url = (first := js.run("probe")).output().split()
    assert re.fullmatch(rf"http://(localhost|127.0.0.1):{port}", url)
    urllib.request.urlopen(url).close()
    web = js.get("web-2").restart()
    assert f":{port}/" in eventually(lambda: web.url)
    assert js.run("probe", once=True).run_id == first.run_id
    assert js.run("probe", env={"WEB_2_PORT": "1"}).output().split()[0] == "1"


def standing(cli, name="dev"):
    label = next(
        each for each in json.loads(cli("list", "--json").stdout)["sessions"] if each["name"] == name
    )["label"]
    return label["word"], label["detail"]


def define(folder, *actions):
    (folder / "jupyter-sessions.toml").write_text("\n".join(["[actions]", *actions]))


def test_a_group_that_did_not_start_is_running_once_its_servers_are(here, cli):
    define(
        here,
        'check = "test -e ok"',
        service("web", ["check"]),
        service("api", ["check"]),
        'dev.needs = ["web", "api"]',
    )
    cli("start", "dev", code=1)
    assert standing(cli)[0] == "not started"
    (here / "ok").touch()
    js.start("web")
    assert standing(cli) == ("partly running", "web ready, api not started")
    js.start("api")
    assert standing(cli) == ("running", "web ready, api ready")
    assert "dev" not in cli("list", "--failed").stdout


def test_a_failed_rebuild_that_leaves_a_member_down_is_named(here, cli):
    web = service("web", ["build"]).replace(" needs", ' watch = ["source"], needs')
    define(here, 'build = "grep -q good source"', web, service("api"), 'dev.needs = ["web", "api"]')
    (here / "source").write_text("good")
    js.start("dev")
    (here / "source").write_text("bad")
    eventually(lambda: standing(cli) == ("degraded", "web not started (build failed), api ready"))
    (here / "source").write_text("good again")
    eventually(lambda: standing(cli) == ("running", "web ready, api ready"))


def test_a_stopped_group_stays_stopped_when_a_member_is_run(stack, cli):
    js.run("dev").stop()
    js.start("web")
    assert standing(cli) == ("stopped", "db stopped, web stopped, worker stopped")


def test_a_group_of_servers_without_ready_says_what_it_lacks(here, cli):
    define(here, 'web = "sleep 600"', 'dev.needs = ["web"]')
    start = cli.begin("start", "dev")
    assert '"dev" waits for "web" to end. A server needs `ready`.' in start.stderr.readline()
    assert standing(cli) == ("pending", "waiting for web to end; a server needs `ready`")
    cli("stop", "dev")
    cli.finish(start, code=1)


def test_one_edit_that_two_services_watch_builds_once_and_then_starts_both(here):
    def watcher(name, on_stop):
        command = f"trap '{on_stop}; exit' INT; echo {name} >> order; echo up; sleep 600"
        return (
            f'{name} = {{ command = "{command}", ready.text = "up", watch = ["source"], needs = ["build"] }}'
        )

    slow = watcher("slow", "until [ -e go ]; do sleep 0.02; done")
    define(
        here, 'build = "echo build >> order"', watcher("quick", "true"), slow, 'dev.needs = ["quick", "slow"]'
    )
    (here / "source").write_text("old")
    js.start("dev")
    (here / "order").unlink()
    (here / "source").write_text("new")
    until_lines(here / "order", 2)
    (here / "go").touch()
    assert until_lines(here / "order", 3) == ["build", "quick", "slow"]


def test_a_group_has_no_command_and_ends_as_its_needs_do(here, cli):
    (here / "jupyter-sessions.toml").write_text('[actions]\nlint = "echo clean"\nall = { needs = ["lint"] }')
    assert "clean" in cli("run", "all").stderr
    assert js.get("all").succeeded and js.get("all").info()["command"] is None
    assert "--on does not reach" in cli("run", "--on", "gpu", "all", code=1).stderr
