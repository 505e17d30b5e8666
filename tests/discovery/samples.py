"""One small, realistic file of each format, and helpers that put files on disk and run what they define."""

import os
import shutil
import subprocess

import pytest

from jupyter_sessions.project.project import Project
from jupyter_sessions.wire.errors import ApiError
from tests.support.sandbox import LEAKS

OWN = "jupyter-sessions.toml"

SAMPLES = {
    OWN: """\
[actions]
build = "python -m build"

[actions.web]
command = "python -m http.server 8123"
description = "Serve the café"
env = { DEBUG = "1" }
needs = ["build"]
ready = { port = 8123 }
timeout = 3600

[targets.gpu]
ssh = "me@gpu-box"
""",
    "Makefile": """\
FLAGS := -q
.PHONY: build test
## Build the café
build:
\tpython -m build
test: build ## Run the tests
\tpytest $(FLAGS)
""",
    "justfile": """\
export MODE := "dev"

# Build the café
build:
    python -m build

@test *args: build
    pytest {{args}}
""",
    "package.json": """\
{
  "name": "site",
  "scripts": {
    "dev": "vite --open /café",
    "build:lib": "tsc -b"
  }
}
""",
    "Procfile": "web: gunicorn app --bind :$PORT\nworker: python café.py\n",
    "pixi.toml": """\
[workspace]
channels = []
platforms = ["linux-64"]

[tasks]
build = { cmd = "python -m build", description = "Build the café" }
all = { depends-on = ["build"] }
""",
    "pyproject.toml": """\
[tool.poe.tasks]
lint = "ruff check"
test = { cmd = "pytest", help = "Test the café" }

[tool.pdm.scripts]
serve = { cmd = "flask run", help = "Serve the café" }

[tool.taskipy.tasks]
tidy = "ruff format"
""",
    "hatch.toml": """\
[envs.default.scripts]
cov = "pytest --cov {args}"

[envs.docs.scripts]
build = ["mkdocs build", "echo café"]
""",
    "tox.ini": """\
[tox]
envlist =
    py{311,312}
    types

[testenv:types]
description = Check the café
commands = mypy {posargs}
""",
    "noxfile.py": """\
import nox


@nox.session(python="3.12")
def docs(session):
    "Document the café."
    session.run("sphinx-build", *session.posargs)
""",
    "mise.toml": """\
[tasks.release]
description = "Open the café"
run = "twine upload"
""",
    "Taskfile.yml": """\
version: "3"
tasks:
  clean:
    desc: Sweep the café
    cmds:
      - rm -r dist
""",
    ".vscode/tasks.json": """\
{
  "version": "2.0.0",
  "tasks": [
    {"label": "Build café", "type": "shell", "command": "make", "args": ["all"]},
    {"label": "Watch", "type": "npm", "script": "dev", "isBackground": true, "dependsOn": "Build café"}
  ]
}
""",
    ".openchamber/project.json": """\
{
  "version": 1,
  "projectActions": [
    {"id": "dev", "name": "Serve the café", "command": "bun run dev", "platforms": ["linux", "macos"]}
  ]
}
""",
}

# What makes a careless pattern take quadratic time.
LONG_RUNS = [
    "a" + unit * (30_000 // len(unit)) for unit in (" ", "$(", "\\\n", '"\\', "/*", ", ", "a:", "'''a", "[")
]


def write(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def program(path, script):
    write(path.parent, {path.name: f"#!/bin/sh\n{script}\n"})
    path.chmod(0o755)
    return path


def project_of(root, files):
    write(root, files)
    return Project(root)


def ids(project):
    return [action.id for action in project.actions]


def refusal(call, *args):
    with pytest.raises(ApiError) as caught:
        call(*args)
    return caught.value


def output_of(action, *args, **env):
    done = run(action, *args, **env)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run(action, *args, **env):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(LEAKS)}
    action = action.adapted({**inherited, **env})
    if action.tool and not shutil.which(action.tool, path=env.get("PATH")):
        pytest.skip(f"{action.tool} is not installed")
    assert action.problem is None
    command, variables = action.launch(args, {})
    return subprocess.run(
        ["bash", "-c", command],
        cwd=action.cwd,
        env={**inherited, "npm_config_update_notifier": "false", **env, **variables},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=60,
    )
