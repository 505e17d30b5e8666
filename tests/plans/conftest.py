import os

import pytest

from tests.support.fixtures import later, threaded
from tests.support.hosts import ForkedStandalone

__all__ = ["later", "threaded"]


class Project:
    """A project of one test's own, on the module's host."""

    def __init__(self, host):
        self.api = host.api
        self.folder = host.sandbox.project / os.urandom(4).hex()
        self.folder.mkdir()

    def define(self, actions):
        (self.folder / "jupyter-sessions.toml").write_text(f"[actions]\n{actions}")

    def request(self, action, **fields):
        return self.api.request(
            "POST", "actions/run", {"cwd": str(self.folder), "actionId": action, **fields}
        )

    def run(self, action, **fields):
        return self.api.post("actions/run", cwd=str(self.folder), actionId=action, **fields)

    def until(self, plan, condition=lambda plan: plan["state"] != "waiting"):
        while not condition(plan):
            plan = self.api.get(f"plans/{plan['planId']}", after=plan["version"], wait=20)
        return plan

    def settled(self, run):
        """A service's state, once it is no longer waiting to be ready."""
        screen = self.api.get(f"{run['runId']}/screen")
        while screen["session"]["readiness"] == "waiting" and screen["session"]["status"] == "running":
            screen = self.api.get(f"{run['runId']}/screen", after=screen["version"], wait=20)
        return screen["session"]

    def events(self, kind):
        events = self.api.get("history", within=self.folder)["events"]
        return [event for event in reversed(events) if event["event"] == kind]


@pytest.fixture(scope="module")
def host(module_sandbox):
    return ForkedStandalone(module_sandbox).start()


@pytest.fixture
def project(host):
    project = Project(host)
    yield project
    host.api.post("force-kill", cwd=str(project.folder))
