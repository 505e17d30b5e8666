"""The soak's operations on the life of a run. Each is checked against the ledger that its jobs wrote."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import jupyter_sessions as js
from jupyter_sessions.client.python.calls import Call
from tests.support.hosts import Server

ACTIONS = """
[actions]
build = "sleep 0.2; echo build >> ledger; exit ${CODE:-0}"
deploy = { command = "echo deploy >> ledger", needs = ["build"] }
seeded = "echo $SEED >> ledger; sleep 0.2; echo $SEED"
web = "trap 'sleep 0.3; echo down >> ledger; exit' INT; echo up >> ledger; echo up; sleep 600"
flaky = { command = "echo try >> ledger; [ $(wc -l < ledger) = 2 ]", restart = "on-failure" }
"""
UNTIL_GO = "until [ -e go ]; do sleep 0.2; done"


def over(values: str) -> list[dict]:
    return [{"keys": ["n"], "rows": [[n] for n in values]}]


class Operations:
    """In a project of its own. Every request is sent again until a host has answered it."""

    KINDS = ("needs", "join", "start_while_stopping", "back_off", "run_again", "names")
    KINDS += ("queue", "sweep", "capture", "watch", "snapshot", "python_job")

    def __init__(self, server: Server, retry: Callable[[Callable[[], Any]], Any], number: int) -> None:
        self._server, self._api, self._retry = server, server.api, retry
        self._rng, self._asked = random.Random(number), 0
        self._folder = server.sandbox.project / f"control-{number}"
        self._folder.mkdir()
        (self._folder / "jupyter-sessions.toml").write_text(ACTIONS)

    def carry_out(self, kind: str) -> None:
        expected = getattr(self, kind)()
        ledger = (self._folder / "ledger").read_text().split()
        assert ledger == expected, (kind, self._folder, ledger, expected)
        self._purge()

    def needs(self) -> list[str]:
        code = self._rng.choice([0, 0, 1])
        plan = self._decided(self._run("deploy", {"CODE": str(code)}))
        assert plan["state"] == ("failed" if code else "started"), plan
        assert code or self._post(f"{plan['runId']}/wait")["exitCode"] == 0
        return ["build"] if code else ["build", "deploy"]

    def join(self) -> list[str]:
        plans = {seed: self._run("seeded", {"SEED": seed}, sameEnv=True) for seed in "12"}
        for seed, plan in plans.items():
            key = self._decided(plan)["runId"]
            self._post(f"{key}/wait")
            assert self._retry(lambda key=key: self._api.output(key)) == f"{seed}\n"
        return ["1", "2"]

    def start_while_stopping(self) -> list[str]:
        first = self._run("web")["runId"]
        self._post(f"{first}/wait", text="up")
        while self._get(f"sessions/{first}")["phase"] == "running":
            self._retry(lambda: self._begin_stop(first))
        second = self._decided(self._run("web"))["runId"]
        assert second != first and self._post(f"{second}/wait", text="up")["matched"]
        self._post(f"{second}/stop")
        return ["up", "down", "up", "down"]

    def back_off(self) -> list[str]:
        session = self._run("flaky")["sessionId"]
        while self._get(f"sessions/{session}")["exitCode"] != 0:
            phases = [each["phase"] for each in self._named("flaky")]
            assert phases != ["ended"] or self._get(f"sessions/{session}")["exitCode"] == 0, "It gave up"
            time.sleep(0.1)
        return ["try", "try"]

    def run_again(self) -> list[str]:
        first = self._run("seeded", env={"SEED": "5"})["runId"]
        self._post(f"{first}/wait")
        body = {"requestId": "again"}
        reply = self._retry(lambda: self._api.request("POST", f"{first}/rerun", body)).json
        if reply.get("code") == "ENV_UNKNOWN":  # A kill came between the two.
            return ["5"]
        self._post(f"{reply['runId']}/wait")
        return ["5", "5"]

    def names(self) -> list[str]:
        for code in "102":
            run = self._run(None, command=f"echo {code} >> ledger; exit {code}", name=f"seed-{code}")
            self._post(f"{run['runId']}/wait")
        assert [each["exitCode"] for each in self._named("seed-*")] == [1, 0, 2]
        return ["1", "0", "2"]

    def queue(self) -> list[str]:
        self._post(f"host/queues/{(queue := f'q{self._rng.randrange(4)}')}", slots=1)
        jobs = [self._run(None, route="submit", command=f"echo {n} >> ledger", queue=queue) for n in "123"]
        assert all(self._post(f"{job['goal']['runId']}/wait")["exitCode"] == 0 for job in jobs)
        return ["1", "2", "3"]

    def sweep(self) -> list[str]:
        command = "echo $n >> ledger; echo got $n; [ $n != 4 ] || ! mkdir once"
        goal = self._run(
            None, route="sweep", command=command, over=over("1234"), retries=1, metrics={"m": r"got (\d)"}
        )["goal"]
        assert self._post(f"{goal['runId']}/wait")["exitCode"] == 0
        rows = self._get(f"host/sweeps/{goal['sweep']['id']}/rows")["rows"]
        assert [(row["metrics"]["m"], row["attempts"]) for row in rows] == [(1, 1), (2, 1), (3, 1), (4, 2)], (
            rows
        )
        return ["1", "2", "3", "4", "4"]

    def capture(self) -> list[str]:
        data, upload = self._rng.randbytes(300_000), self._rng.randbytes(16).hex()
        assert self._retry(lambda: self._api.request("PUT", f"host/inputs/{upload}", data)).status == 200
        key = self._run(None, command="echo cat >> ledger; cat", inputId=upload)["runId"]
        self._post(f"{key}/wait")
        assert self._retry(lambda: self._api.request("GET", f"{key}/stream")).content == data
        return ["cat"]

    def watch(self) -> list[str]:
        (source := self._folder / "source").write_text("1\n")
        self._run(None, command="cat source >> ledger", name="watched", watch=["source"])
        for saves in (1, 2):
            while not (waiting := self._awaiting_a_change(saves)):
                time.sleep(0.1)
            if saves == 1:
                source.write_text("2\n")
        self._post(f"{waiting['runId']}/stop")
        return ["1", "2"]

    def snapshot(self) -> list[str]:
        """A job and a sweep wait while their script is edited. Both must run it as it was."""
        (script := self._folder / "job.sh").write_text(f"echo old$1 >> {self._folder}/ledger\n")
        gate = self._run(None, command=UNTIL_GO, name="gate")["runId"]
        job = self._run(None, route="submit", command="sh job.sh", snapshot=True, after=[gate])["goal"]
        fields = {"command": "sh job.sh {n}", "over": over("12"), "snapshot": True, "after": [job["runId"]]}
        sweep = self._run(None, route="sweep", **fields)["goal"]
        script.write_text(f"echo new >> {self._folder}/ledger\n")
        (self._folder / "go").touch()
        assert self._post(f"{sweep['runId']}/wait")["exitCode"] == 0
        self._post(f"{self._run(None, command='sh job.sh')['runId']}/wait")
        return ["old", "old1", "old2", "new"]

    def python_job(self) -> list[str]:
        """Its first attempt raises, and its second returns a value."""

        def reverse(data: bytes) -> bytes:
            with open("ledger", "a") as ledger:
                is_first = ledger.tell() == 0
                print("call", file=ledger)
            if is_first:
                raise ValueError("the first attempt")
            return data[::-1]

        def put(path: str, data: bytes, **query: object) -> None:
            assert self._retry(lambda: self._api.request("PUT", path, bytes(data), **query)).status == 200

        # Sent by hand, since a client that found the server dead would start a host of its own.
        data, env = self._rng.randbytes(100_000), {**self._server.sandbox.env}
        body = dict.fromkeys(["watch", "expectedExit", "runIn", "name", "on"])
        body.update(cwd=str(self._folder), baseEnv=env)
        Call(reverse, (data,)).send(SimpleNamespace(paths=True, put=put), body)
        fields = {key: body[key] for key in ("callId", "command", "name")}
        self._run(None, env, route="submit", retries=1, **fields)
        while not (done := [each for each in self._named("reverse") if each["result"] == "succeeded"]):
            time.sleep(0.2)
        client = js.Client(self._server.url, self._server.token)
        assert self._retry(lambda: client.get(done[0]["runId"]).result()) == data[::-1]
        return ["call", "call"]

    def _awaiting_a_change(self, runs: int) -> dict | None:
        ledger = self._folder / "ledger"
        has_run = ledger.exists() and len(ledger.read_text().split()) >= runs
        return next((each for each in self._named("watched") if has_run and each["awaitsChange"]), None)

    def _get(self, path: str, **query: object) -> dict:
        return self._retry(lambda: self._api.get(path, **query))

    def _post(self, path: str, **body: object) -> dict:
        return self._retry(lambda: self._api.post(path, **body))

    def _named(self, pattern: str) -> list[dict]:
        return self._get("sessions", within=self._folder, name=pattern)["sessions"]

    def _run(
        self, action: str | None, inherited: dict | None = None, route: str = "run", **fields: object
    ) -> dict:
        self._asked += 1
        fields.update(
            executionId=f"e{self._asked}", baseEnv={**self._server.sandbox.env, **(inherited or {})}
        )
        return self._post(f"actions/{route}", cwd=str(self._folder), actionId=action, **fields)

    def _decided(self, plan: dict) -> dict:
        while plan["state"] == "waiting":
            plan = self._get(f"plans/{plan['planId']}", after=plan["version"], wait=5)
        return plan

    def _begin_stop(self, key: str) -> None:
        """Without waiting for its answer."""
        head = f"POST /api/terminal/{key}/stop HTTP/1.1\r\nHost: {self._api.host}\r\nContent-Length: 0\r\n"
        with self._api.connect() as connection:
            connection.sendall(f"{head}Authorization: token {self._server.token}\r\n\r\n".encode())
            time.sleep(0.1)

    def _purge(self) -> None:
        for run in self._named("*"):
            reply = self._retry(lambda run=run: self._api.request("DELETE", run["runId"], purge=1))
            assert reply.status in (200, 404), reply.text
        self._post("host/purge", name="*", within=str(self._folder))
