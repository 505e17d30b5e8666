"""The manual as a site: its links and its generated reference."""

import html
import json
import re
import subprocess
import sys

import pytest
from markdown.extensions.toc import slugify

import jupyter_sessions
from jupyter_sessions.host.settings import Settings
from jupyter_sessions.ui.commands.verbs import VERBS, groups_of
from tests.manual.pages import DOCS, ROOT

API = json.loads((DOCS / "openapi.json").read_text())


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The site's folder. The build is strict, so a broken link or anchor fails it."""
    folder = tmp_path_factory.mktemp("site")
    argv = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    build = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True)
    assert build.returncode == 0, build.stderr
    return folder


@pytest.fixture(scope="module")
def site(built):
    """Gives a page's text."""
    return lambda page: html.unescape(re.sub("<[^>]*>", " ", (built / page / "index.html").read_text()))


@pytest.fixture(scope="module")
def searchable(built):
    """Gives the words that the site's search has for a heading, and for the sections that it extends."""
    entries = json.loads((built / "search/search_index.json").read_text())["docs"]
    texts = {(each["location"].partition("/")[0], each["title"]): each["text"] for each in entries}

    def words(page, heading):
        base = re.search(r"(?:Takes the|has the fields of) (\w+(?: fields)?)", text := texts[page, heading])
        return set(text.split()) | (words(page, base[1][0].upper() + base[1][1:]) if base else set())

    return words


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


def test_search_finds_every_route_with_each_field_of_its_request(searchable):
    for path, operations in API["paths"].items():
        for method, operation in operations.items():
            body = operation.get("requestBody", {}).get("content", {}).get("application/json")
            fields = {each["name"] for each in operation["parameters"] if each["in"] == "query"}
            fields |= set(body["schema"]["properties"] if body else ())
            heading = f"{method.upper()} {path.removeprefix('/api/terminal/').replace('{id}', ':id')}"
            assert fields - searchable("http-routes", heading) == set(), heading


def test_search_finds_every_field_of_every_reply(searchable):
    for name, schema in API["components"]["schemas"].items():
        assert schema.get("properties", {}).keys() - searchable("http-objects", name) == set(), name


def test_every_public_name_is_in_the_manual(site):
    members = [*vars(jupyter_sessions.Session), *vars(jupyter_sessions.Sweep)]
    names = {name for name in [*jupyter_sessions.__all__, *members] if not name.startswith("_")}
    assert names - set(re.findall(r"\w+", site("python") + site("jupyterlab"))) == set()


@pytest.mark.parametrize("name", ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"])
def test_links_from_outside_the_site_lead_to_files_and_headings(name):
    links = re.findall(r"\]\((?!https?:)([^)#]+)#?([^)]*)", (ROOT / name).read_text())
    assert links
    for path, anchor in links:
        assert (ROOT / path).exists()
        headings = re.findall(r"^#+ (.*)", (ROOT / path).read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [slugify(each, "-") for each in headings], path
