"""The manual's examples, run in a copy of the tutorials' project."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from traitlets.config import Config

from jupyter_sessions.commands.verbs import VARIABLES, VERBS
from jupyter_sessions.runtime.settings import Settings
from tests.support.kernels import Kernel
from tests.support.waiting import need

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    assert found
    return found


@pytest.fixture(autouse=True)
def project(sandbox):
    shutil.copytree(ROOT / "notebooks", sandbox.project, dirs_exist_ok=True)


def test_notebook_examples_succeed(sandbox, standalone):
    kernel = Kernel(sandbox)
    cells = [*examples("README.md", "ipython"), *examples("docs/magics.md", "ipython")]
    results = [kernel.execute(cell) for cell in [*cells, *examples("docs/python.md", "python")]]
    assert [cell.error for cell in results if not cell.ok] == []


@pytest.mark.parametrize(
    ("page", "prints"), [("command-line.md", "Tomato\nPea"), ("http-api.md", "}hello\n")]
)
def test_shell_examples_succeed(sandbox, standalone, page, prints):
    need("curl")
    env = {**sandbox.env, "JUPYTER_SESSIONS_SOCKET": str(standalone.api.address), "LC_ALL": "C.UTF-8"}
    script = ["bash", "-ec", "\n".join(examples(f"docs/{page}", "bash"))]
    result = subprocess.run(
        script, env=env, cwd=sandbox.project, stdin=subprocess.DEVNULL, capture_output=True
    )
    assert result.returncode == 0, result
    assert prints in result.stdout.decode()


def test_each_equivalent_for_another_tool_succeeds(sandbox, standalone):
    sandbox.write("bin/cmd", "#!/bin/sh\necho hello").chmod(0o700)
    (sandbox.home / ".bashrc").write_text("conda() { :; }")
    kernel = Kernel(sandbox, env={"PATH": f"{sandbox.project}/bin:{sandbox.env['PATH']}"})
    kernel.run("import pathlib; x, y, path = 'a b', 2, 'train.py'")
    page = (ROOT / "docs/coming-from.md").read_text().partition("## From tmux")[0]
    cells = [cell.replace("\\|", "|") for cell in re.findall(r"^\| `.*? \| `(.*?)` \|", page, re.M)]
    results = [kernel.execute(cell + "\ncmd" * cell.startswith("%%")) for cell in cells]
    assert len(cells) > 15 and [cell.error for cell in results if not cell.ok] == []
    assert kernel.value("[lines, out]") == [["hello"], "hello\n"]


def test_configuration_page_has_every_setting_with_its_default():
    page = (ROOT / "docs/configuration.md").read_text()
    documented = {
        name: eval(default) for name, default in re.findall(r"^\| `(\w+)` \| `(.*?)` \|", page, re.M)
    }
    assert documented == Settings().trait_defaults(config=True)
    config = Config()
    exec(examples("docs/configuration.md", "python")[0], {"c": config})
    assert Settings(**config.SessionsApp).on_shutdown == "stop"


def test_every_verb_and_option_is_in_the_manual():
    text = (ROOT / "docs/magics.md").read_text() + (ROOT / "docs/command-line.md").read_text()
    arguments = [*VARIABLES, *(each for verb in VERBS.values() for each in verb.arguments)]
    options = [names for names, _ in arguments if names[0].startswith("-")]
    spellings = [[*names, f"--no-{names[0][2:]}"] for names in options] + [[verb] for verb in VERBS]
    assert [
        names for names in spellings if not any(re.search(rf"[`\[ ]{name}\b", text) for name in names)
    ] == []


def test_links_lead_to_files():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    ]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
