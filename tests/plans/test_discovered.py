"""What is settled only when a discovered action starts."""

import json
import os
import sys

from tests.support.cli import Cli
from tests.support.waiting import need


def test_a_procfile_process_gets_a_port_unless_it_is_given_one(sandbox, standalone):
    sandbox.env.pop("PORT", None)
    sandbox.write("Procfile", "release: printenv PORT")
    cli = Cli(sandbox)
    assert int(cli("run", "release").stdout) >= 13000
    assert int(cli("run", "--env", "PORT=81", "release").stdout) == 81


def test_a_yarn_project_runs_with_the_real_jlpm(sandbox, standalone):
    sandbox.write(
        "package.json", json.dumps({"packageManager": "yarn@3.5.0", "scripts": {"hi": "echo hello"}})
    )
    sandbox.write("jupyter-sessions.toml", "actions.install = 'jlpm install'\nactions.hi.needs = ['install']")
    (tools := sandbox.root / "bin").mkdir()
    for name in ("node", "bash", "sh"):
        (tools / name).symlink_to(need(name))
    sandbox.env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), str(tools)])
    assert "hello" in Cli(sandbox)("run", "hi").stdout


def test_a_dependant_waits_for_the_ends_pattern_of_a_background_task(sandbox, standalone):
    watch = {
        "label": "watch",
        "command": "echo Building; until test -e go; do sleep 0.05; done; touch built; echo Built; sleep 600",
        "isBackground": True,
        "problemMatcher": {"background": {"endsPattern": "^Built$"}},
    }
    check = {"label": "check", "command": "test -e built", "dependsOn": "watch"}
    sandbox.write(".vscode/tasks.json", json.dumps({"type": "shell", "tasks": [watch, check]}))
    api, cli = standalone.api, Cli(sandbox)
    plan = api.post("actions/run", cwd=api.cwd, actionId="check")
    cli("wait", "--text", "Building", "watch")
    assert api.get(f"plans/{plan['planId']}")["state"] == "waiting"
    sandbox.write("go", "")
    while plan["state"] == "waiting":
        plan = api.get(f"plans/{plan['planId']}", after=plan["version"], wait=20)
    cli("wait", "check")


def test_an_action_of_a_deep_folder_is_one_action_from_there_and_from_the_root(sandbox, standalone):
    sandbox.write(".git/HEAD", "")
    sandbox.write("a/b/c/Makefile", "serve-%:\n\t@sleep 600")
    api = standalone.api
    assert not api.post("actions/run", cwd=f"{api.cwd}/a/b/c", actionId="make:serve-x")["adopted"]
    assert api.post("actions/run", cwd=api.cwd, actionId="a/b/c/serve-x")["adopted"]
