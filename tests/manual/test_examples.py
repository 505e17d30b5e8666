"""Every example of the manual, run in a copy of the tutorials' project and compared with its output."""

import json
import re
import shutil
import subprocess
import sys
import tomllib

import pytest
from traitlets.config import Config
from traitlets.utils.importstring import import_item

from jupyter_sessions.host.settings import Settings
from jupyter_sessions.ui.commands.verbs import parse
from tests.manual.pages import DOCS, PAGES, ROOT, examples
from tests.support.hosts import ForkedStandalone
from tests.support.kernels import Kernel
from tests.support.waiting import need

RUN = {"ipython", "python", "bash", "toml"}
# A second host on this machine stands in for the cluster. tests/remote has the real ssh and Slurm.
STAND_IN = f'[targets.cluster]\nvia = ["env"]\npython = {json.dumps(sys.executable)}\n'
# What the guide uses of Optuna, which is too large to install for one example.
OPTUNA = """
from types import SimpleNamespace
def create_study():
    study = SimpleNamespace(trials=[], best_params={}, tell=lambda trial, value: float(value))
    study.ask = lambda: study.trials.append(1) or SimpleNamespace(suggest_float=lambda _, low, high, log: low)
    return study
"""


def all_of(kind):
    return [text for page in PAGES for each, text in examples(page) if each == kind]


@pytest.fixture(scope="module")
def host(module_sandbox):
    leftovers = shutil.ignore_patterns("__pycache__", "runs")
    shutil.copytree(ROOT / "notebooks", module_sandbox.project, ignore=leftovers, dirs_exist_ok=True)
    module_sandbox.write("bin/cmd", "#!/bin/sh\necho hello").chmod(0o700)
    module_sandbox.write("optuna.py", OPTUNA)
    (module_sandbox.home / ".bashrc").write_text("conda() { :; }")
    commit = "git init -q && git add -A && git -c user.name=me -c user.email=me@example.org commit -qm start"
    subprocess.run(commit, shell=True, check=True, env=module_sandbox.env, cwd=module_sandbox.project)
    return ForkedStandalone(module_sandbox).start()


@pytest.fixture(scope="module")
def kernel(module_sandbox, host):
    return Kernel(module_sandbox, env={"PATH": f"{module_sandbox.project}/bin:{module_sandbox.env['PATH']}"})


def test_no_kind_of_example_is_passed_over():
    kinds = {kind for page in PAGES for kind, _ in examples(page)}
    assert kinds == {*RUN, "output", "config", "json", "text", "sh"}
    steps = {line.partition("#")[0].strip() for text in all_of("sh") for line in text.splitlines()}
    assert steps == {"pip install '.[screens]'", "make demo", "make test"}  # tests/install and CI do those.


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if RUN & {kind for kind, _ in examples(page)}])
def test_a_pages_examples_succeed_in_order_and_print_what_it_shows(page, module_sandbox, host, kernel):
    need("curl")
    own = (ROOT / "notebooks/jupyter-sessions.toml").read_text()
    module_sandbox.write("jupyter-sessions.toml", own)
    kernel.run("%reset -f\n%config SessionMagics.plain = False")
    printed = ""
    for kind, text in examples(page):
        if kind == "toml":
            module_sandbox.write("jupyter-sessions.toml", f"{own}\n{text}")
            project = host.api.get("actions", cwd=str(module_sandbox.project))
            assert project["problems"] == []
            if "cluster" in tomllib.loads(text).get("targets", ()):
                module_sandbox.write("jupyter-sessions.toml", f"{own}\n{STAND_IN}")
        elif kind == "bash":
            printed = run_in_bash(module_sandbox, host, text)
        elif kind in RUN:
            printed = kernel.run(text).shown
        elif kind == "output":
            assert words_of(text) - words_of(printed) == set(), printed


@pytest.mark.slow
def test_the_lesson_passes_where_nobody_can_type(module_sandbox, host):
    kernel = Kernel(module_sandbox, attended=False)
    *_, last = [kernel.run(text) for kind, text in examples("guides/lesson.md") if kind == "ipython"]
    assert "You pressed $'\\E[B'" in last.shown
    kernel.close()


def words_of(output):
    """Plain words alone, since ids, times, paths and ports differ from run to run."""
    return {word for word in re.sub(r"\x1b\[\d*m", "", output).split() if word.isalpha() and len(word) > 1}


def run_in_bash(sandbox, host, script):
    env = {**sandbox.env, "JUPYTER_SESSIONS_SOCKET": str(host.api.address)}
    argv = ["bash", "-eo", "pipefail", "-c", script]
    result = subprocess.run(argv, env=env, cwd=sandbox.project, stdin=subprocess.DEVNULL, capture_output=True)
    assert result.returncode == 0 and result.stdout, result
    return (result.stdout + result.stderr).decode()


def test_each_equivalent_for_another_tool_succeeds(kernel):
    kernel.run("import pathlib, jupyter_sessions as js; x, y, path = 'a b', 2, 'train.py'")
    python = (DOCS / "coming-from.md").read_text().partition("## From tmux")[0]
    cells = [cell.replace("\\|", "|") for cell in re.findall(r"^\| `.*? \| `(.*?)` \|", python, re.M)]
    results = [kernel.execute(cell + "\ncmd" * cell.startswith("%%")) for cell in cells]
    assert len(cells) > 15 and [cell.error for cell in results if not cell.ok] == []
    assert kernel.value("[lines, out]") == [["hello"], "hello\n"]


def test_configuration_examples_name_real_settings():
    config = Config()
    exec("\n".join(all_of("config")), {"c": config})
    assert config.SessionsApp.keys() <= set(Settings.class_trait_names(config=True))
    assert Settings(**config.SessionsApp).on_shutdown == "stop"
    assert import_item(config.TerminalsExtensionApp.terminal_manager_class)


def test_the_agents_configuration_names_the_mcp_verb():
    (text,) = all_of("json")
    server = json.loads(text)["mcpServers"]["sessions"]
    assert [server["command"], server["args"][0]] == ["jupyter", "sessions"]
    assert parse("jupyter sessions", server["args"][1:]).verb == "mcp"
