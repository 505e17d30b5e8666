"""One kind of glob serves `sources`, `generates` and `watch`."""

import functools

import pytest

import jupyter_sessions as js
from jupyter_sessions import globs

from .steps import lines


@pytest.mark.parametrize(
    ("pattern", "wanted"),
    [
        ("src/*.{js,ts}", "src/a.js src/b.ts"),
        ("{src,lib}/**/*.{js,t{s,sx}}", "lib/d.js src/a.js src/b.ts src/deep/c.tsx"),
        ("src/a{,.js}", "src/a.js"),
        ("**/deep", "src/deep/c.tsx"),
        ("*/deep/**", "src/deep/c.tsx"),
        ("lib/", "lib/[id].py lib/d.js lib/{x,y} lib/{z}"),
        ("lib/{x,y}", "lib/{x,y}"),
        ("*/{z}", "lib/{z}"),
        ("lib/{[id].py,no}", "lib/[id].py"),
    ],
)
def test_a_pattern_finds_the_files_that_it_would_leave_out(tmp_path, pattern, wanted):
    names = ["src/a.js", "src/b.ts", "src/deep/c.tsx", "lib/d.js", "lib/[id].py", "lib/{x,y}", "lib/{z}"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert sorted(globs.files(str(tmp_path), pattern)) == wanted.split()
    assert len(globs.files("/", f"{tmp_path}/{pattern}")) == len(wanted.split())
    assert sorted(filter(globs.left_out(str(tmp_path), [f"!{pattern}"]), names)) == wanted.split()


def test_a_bang_stays_in_front_when_a_pattern_moves():
    assert globs.rebased(("!a/b", "./a/!c", "!/d"), "/p", "/p/a") == ("!b", "./!c", "!/d")


@pytest.mark.parametrize("call", [js.run, functools.partial(js.sweep, over={"n": [1]})])
def test_what_is_left_out_of_sources_and_outputs_starts_no_run(here, call):
    for name in ("a.js", "b.ts", "b.test.ts"):
        (here / name).touch()
    command = "echo x >> log; mkdir -p out; touch out/a out/notes b.test.ts"
    files = {"sources": ["!*.test.*", "*.{js,ts}"], "generates": ["out", "!out/notes"]}
    for name, runs in [("other", 1), ("b.test.ts", 1), ("out/notes", 1), ("b.ts", 2), ("out/a", 3)]:
        (here / name).write_text("edited")
        call(command=command, name="g", **files)
        assert len(lines(here / "log")) == runs, name


@pytest.mark.parametrize("option", ["sources", "generates", "watch"])
@pytest.mark.parametrize(("pattern", "cause"), [("!a", "only leaves files out"), ("{a,b}" * 99, "1,000")])
def test_a_pattern_of_no_use_is_refused(here, option, pattern, cause):
    with pytest.raises(js.ApiError, match=cause):
        js.run(command="true", **{option: pattern})
