"""Which files are a run's code."""

import json
import os
import sys
from importlib.metadata import version

import pytest

from jupyter_sessions.project.code.repository import Repository
from jupyter_sessions.project.code.rule import Asked, Finder
from jupyter_sessions.store.saved_code import digest_of

from .steps import commit, git, write

MAKEFILE = """\
SCRIPT = report.py
include more.mk
all: data
report: data  ## Writes lint.py's report
\tpython $(SCRIPT) > out.yaml

lint:
\tpython lint.py
"""
PROJECT = {
    ".gitignore": "secret*\n",
    "train.py": "import json, model\nfrom pkg.deep import leaf\ndef later():\n    import lazy\n",
    "model.py": "import train, secret_keys",
    "lazy.py": "",
    "pkg/__init__.py": "",
    "pkg/__main__.py": "from .unused import x",
    "pkg/deep/leaf.py": "from .. import sibling",
    "pkg/sibling.py": "",
    "pkg/unused.py": "",
    "src/lib/__init__.py": "",
    "sub/go.py": "import helper, lib",
    "sub/helper.py": "",
    "my script.py": "",
    "tool": "#!/usr/bin/env python3\nimport lazy",
    "job.sh": "# Not lint.py\npython report.py",
    "bin/beside.sh": 'python "$(dirname "$0")/near.py"',
    "bin/above.sh": 'DIR=$(dirname $0)\npython "${DIR}"/../report.py $DIR/near.py > $DIR/../lint.py',
    "bin/moves.sh": 'cd "$(dirname "$0")/.."\npython report.py',
    "bin/near.py": "",
    "bin/adds.py": "sys.path.insert(0, str(Path(__file__).parents[1] / 'sub'))\nimport helper",
    "bin/joins.py": "sys.path.append(join(dirname(__file__), '..', 'pkg', 'deep'))\nimport leaf",
    "report.py": "",
    "data.py": "",
    "lint.py": "",
    "newer.py": "import lazy\nthis is a later syntax",
    "Makefile": MAKEFILE,
    "more.mk": "data:\n\t@python data.py\n",
    "justfile": "lint:\n  python lint.py\n\nreport to: data\n  python report.py\n\ndata:\n  python data.py\n",
    "package.json": json.dumps(
        {
            "scripts": {
                "prego": "python data.py",
                "go": "npm run r",
                "r": "python report.py",
                "lint": "python lint.py",
            }
        }
    ),
    "book.ipynb": json.dumps({"cells": [{"source": ["import lazy\n"]}]}, indent=1),
    "params.json": "{}",
    "table.csv": "1",
    "large.py": "#" * (2**20 + 1),
    "conf/a.yaml": "",
    ".github/ci.yml": "",
}
TRAIN = "train.py model.py lazy.py pkg/__init__.py pkg/deep/leaf.py pkg/sibling.py"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("project").resolve()
    commit(root, PROJECT)
    write(root, {"secret_keys.py": "KEY = 1", "new.py": "", "new.yaml": "", "out.json": "{}"})
    (root / "linked.yaml").symlink_to("secret_keys.py")
    return root


def find(root, command, env=(), **fields):
    return Finder(Repository(str(root)), digest_of).find(Asked(str(root), (command,), tuple(env), **fields))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("true", ""),
        ("python train.py table.csv", TRAIN),
        ("python -m train", TRAIN),
        ("python -um train", TRAIN),
        ("sh bin/beside.sh", "bin/beside.sh bin/near.py"),
        ("sh bin/above.sh", "bin/above.sh bin/near.py report.py"),
        ("S=sub; python $S/helper.py", "sub/helper.py"),
        ("touch {dir}/lint.py $dir/lint.py", ""),
        ("python bin/adds.py", "bin/adds.py sub/helper.py"),
        ("python bin/joins.py", "bin/joins.py pkg/deep/leaf.py pkg/sibling.py pkg/__init__.py"),
        ("python -m pkg", "pkg/__init__.py pkg/__main__.py pkg/unused.py"),
        ("python -c 'import lazy, os'", "lazy.py"),
        ("cd sub && python go.py", "sub/go.py sub/helper.py src/lib/__init__.py"),
        ("./tool", "tool lazy.py"),
        ("bash job.sh", "job.sh report.py"),
        ("python $PWD/new.py --config=new.yaml", "new.py new.yaml"),
        ("python lazy.py params.json --out out.json > new.yaml", "lazy.py params.json"),
        ("python newer.py", "newer.py lazy.py"),
        ("python large.py secret_keys.py linked.yaml", ""),
        ("papermill book.ipynb", "book.ipynb lazy.py"),
        ("make report", "Makefile more.mk report.py data.py"),
        ("make", "Makefile more.mk data.py"),
        ("just report", "justfile report.py data.py"),
        ("npm run go", "package.json report.py data.py"),
    ],
)
def test_code_is_what_is_named_what_that_imports_and_the_tracked_settings(root, command, expected):
    assert set(find(root, command).files) == {*expected.split(), "conf/a.yaml"}


@pytest.mark.parametrize("word", ["'my script.py'", '"my script.py"', r"my\ script.py"])
def test_a_name_may_have_a_space(root, word):
    assert "my script.py" in find(root, f"python {word}").files


def test_a_script_may_change_to_the_root_from_any_folder(root):
    asked = Asked(str(root / "sub"), ("sh ../bin/moves.sh",), ())
    assert "report.py" in Finder(Repository(str(root)), digest_of).find(asked).files


def test_an_installed_entry_point_leads_to_the_projects_package(root, tmp_path):
    write(tmp_path, {"fit": f"#!{sys.executable}\nimport sys\nfrom lib import main\nsys.exit(main())"})
    (tmp_path / "fit").chmod(0o700)
    assert "src/lib/__init__.py" in find(root, "fit --fast", {"PATH": str(tmp_path)}.items()).files


def test_what_a_run_generates_is_not_its_code(root):
    assert set(find(root, "python new.py new.yaml", generates=("conf", "*.yaml")).files) == {"new.py"}


def test_what_is_named_and_cannot_be_saved_is_listed(root):
    found = find(root, "python train.py large.py out.json table.csv")
    assert found.unsaved == {"secret_keys.py", "large.py", "out.json"}


def test_a_repository_in_an_ignored_folder_is_not_saved(tmp_path):
    commit(tmp_path, {".gitignore": "private/\n"})
    for name in ("private/keys", "vendor"):
        commit(tmp_path / name, {"a.py": ""})
    found = find(tmp_path, "python private/keys/a.py vendor/a.py")
    assert (set(found.files), found.unsaved) == ({"vendor/a.py"}, {"private/keys/a.py"})
    git(tmp_path, "add", "vendor")  # Now it is a submodule.
    assert set(find(tmp_path, "python vendor/a.py").files) == {"vendor/a.py"}


def test_nothing_is_saved_if_git_cannot_say_what_it_ignores(tmp_path):
    write(tmp_path, {".git": "not a repository", "a.py": ""})
    found = find(tmp_path, "python a.py")
    assert (found.files, found.unsaved) == ({}, {"a.py"})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_a_file_from_windows_names_the_same_code(tmp_path, encoding):
    files = {
        "a.py": "# coding: latin-1\n" * (encoding == "latin-1") + "import b  # é\n",
        "b.py": "",
        "Makefile": "go:\n\n\tpython a.py\n",
    }
    write(tmp_path, {path: text.replace("\n", "\r\n").encode(encoding) for path, text in files.items()})
    assert set(find(tmp_path, "make go").files) == set(files)


def test_an_edit_within_a_clock_tick_is_seen(tmp_path):
    finder, asked, seen = (
        Finder(Repository(str(tmp_path)), digest_of),
        Asked(str(tmp_path), ("a.py",), ()),
        set(),
    )
    for number in range(10):
        write(tmp_path, {"a.py": str(number)})
        seen.add(finder.find(asked).files["a.py"])
    assert len(seen) == 10


@pytest.mark.parametrize(
    ("command", "is_known"),
    [("python a.py", True), ("pytest", True), ("true", False), ("conda run python a.py", False)],
)
def test_the_python_is_the_one_that_the_command_would_run(tmp_path, command, is_known):
    python = find(tmp_path, command, {"PATH": os.path.dirname(sys.executable)}.items()).python
    assert (python and python.packages["pytest"]) == (version("pytest") if is_known else None)


@pytest.mark.parametrize(
    "script",
    [
        'import sys\rsys.path.append("sub")\rimport helper\rprint("done")\r',
        'import sys\nsys.path.insert(\n    0,\n    "sub",\n)\nimport helper\n',
    ],
    ids=["CR", "wrapped"],
)
def test_a_folder_is_added_to_the_path_however_the_lines_are_broken(tmp_path, script):
    write(tmp_path, {"fit.py": script, "sub/helper.py": ""})
    assert "sub/helper.py" in find(tmp_path, "python fit.py").files
