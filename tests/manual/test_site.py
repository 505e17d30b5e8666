"""The manual as a site: its links and its generated reference."""

import html
import re
import subprocess
import sys

import pytest

import jupyter_sessions
from jupyter_sessions.host.http.routes import ROUTES
from jupyter_sessions.host.settings import Settings
from jupyter_sessions.ui.commands.verbs import VERBS, groups_of
from tests.manual.pages import ROOT


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Gives a page's text. The build is strict, so a broken link or anchor fails it."""
    folder = tmp_path_factory.mktemp("site")
    argv = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    build = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True)
    assert build.returncode == 0, build.stderr
    return lambda page: html.unescape(re.sub("<[^>]*>", " ", (folder / page / "index.html").read_text()))


def test_every_verb_and_option_is_in_the_manual(site):
    words = set(re.findall(r"[\w-]+", site("commands").replace("[no-]", "")))
    arguments = [
        each for verb in VERBS for group in groups_of(verb, is_magic=True).values() for each in group
    ]
    options = {name for names, _ in arguments for name in names if name.startswith("-")}
    assert {*VERBS, *options} - words == set()


def test_every_setting_is_in_the_manual_with_its_default(site):
    text = " ".join(site("configuration").split())
    defaults = Settings().trait_defaults(config=True)
    assert [name for name, default in defaults.items() if f"{name} {default!r} " not in text] == []


def test_every_route_is_in_the_manual(site):
    text = site("http-api")
    assert [r.path for r in ROUTES if f"{r.method} {r.path.replace('{id}', ':id')} " not in text] == []


def test_every_public_name_is_in_the_manual(site):
    members = [*vars(jupyter_sessions.Session), *vars(jupyter_sessions.Sweep)]
    names = {name for name in [*jupyter_sessions.__all__, *members] if not name.startswith("_")}
    assert names - set(re.findall(r"\w+", site("python") + site("jupyterlab"))) == set()


@pytest.mark.parametrize("name", ["README.md", "CONTRIBUTING.md"])
def test_links_from_outside_the_site_lead_to_files_and_headings(name):
    links = re.findall(r"\]\((?!https?:)([^)#]+)#?([^)]*)", (ROOT / name).read_text())
    assert links
    for path, anchor in links:
        assert (ROOT / path).exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in (ROOT / path).read_text().lower()
