"""Help and Tab, on the command line and in a kernel."""

import re
import subprocess

import pexpect
import pytest

import jupyter_sessions as js
from jupyter_sessions import aio
from jupyter_sessions.client import option_table, options
from jupyter_sessions.ui.commands.verbs import TOPICS, VERBS, HelpWanted, parse
from tests.support.hosts import free_port
from tests.support.kernels import Kernel
from tests.support.waiting import DEADLINE

CALLS = {"run": options.RunOptions, "start": options.RunOptions}
CALLS |= {"submit": options.SubmitOptions, "sweep": options.SweepOptions}
# An order in which each example finds the runs that it names.
STORY = (
    "run start submit sweep retry queue wait watch logs shell exec send screen list runs info diff checkout"
)
STORY += " actions history restart doctor"


def help_of(verb, prefix="jupyter sessions"):
    with pytest.raises(HelpWanted) as wanted:
        parse(prefix, [verb, "--help"], is_magic=prefix == "%session")
    return str(wanted.value)


def example_in(text):
    return re.search(r"Example:\n +(.*)", text)[1]


@pytest.fixture
def project(sandbox, cli):
    sandbox.write("train.py", "import sys; print('loss', sys.argv[2:] and sys.argv[2])")
    return sandbox


@pytest.fixture
def kernel(sandbox, standalone):
    kernel = Kernel(sandbox, attended=False)
    yield kernel
    kernel.close()


@pytest.mark.parametrize("prefix", ["jupyter sessions", "%session"])
@pytest.mark.parametrize("verb", VERBS)
def test_help_begins_with_the_usage_and_an_example(verb, prefix):
    usage, _, example, *_ = help_of(verb, prefix).split("\n\n")
    assert usage.startswith(f"usage: {prefix} {verb} [")
    assert example.startswith(f"Example:\n  {prefix} {verb}")


def test_the_overview_has_each_verb_once():
    assert sorted(" ".join(TOPICS.values()).split()) == sorted(VERBS)


def test_version():
    with pytest.raises(HelpWanted, match=re.escape(js.__version__)):
        parse("jupyter sessions", ["--version"])


def test_help_puts_the_common_options_first_and_leaves_out_what_makes_no_sense():
    assert help_of("sweep").split("\n\n")[3].startswith("Common options:\n  --over ")
    assert not re.search("--ready|--watch|--keep", help_of("sweep", "%session"))
    assert "--out" in help_of("run", "%session") and "--out" not in help_of("start", "%session")
    assert not re.search("--tail|--keep|--expand|--widget", help_of("run") + help_of("attach"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        ("sweep --over n=1 --ready-text up", 1, "cannot be services"),
        ("sweep --over n=1 --watch src", 1, "watch files"),
        ("submit --no-keep", 0, "--no-keep has no effect"),
        ("run --no-keep", 0, "--no-keep has no effect"),
        ("run --tail 3", 0, "`logs -n N`"),
    ],
)
def test_an_option_that_help_leaves_out_is_not_silently_ignored(cli, words, code, said):
    assert said in cli(*words.split(), "--", "true", code=code).stderr


@pytest.mark.parametrize("name", CALLS)
def test_a_calls_docstring_lists_the_options_that_it_takes(name):
    left_out = {each.lstrip("-").replace("-", "_") for each in option_table.LEFT_OUT.get(name, "").split()}
    taken = CALLS[name].__annotations__.keys() - left_out | ({"over"} if name == "sweep" else set())
    for module in (js, aio):
        listed = re.findall(r"^    (\w+)=", getattr(module, name).__doc__, re.MULTILINE)
        assert sorted(listed) == sorted(taken)


def test_a_docstring_writes_other_options_as_python():
    assert '`slurm=["--gres=gpu:2"]`' in js.sweep.__doc__ and "like `once`" in js.sweep.__doc__


@pytest.mark.slow
def test_question_mark_and_tab_in_a_kernel(kernel, cli):
    assert "dry_run=" in kernel.run("js.sweep?").reply["payload"][0]["data"]["text/plain"]
    assert "no effect" not in kernel.run("%session submit --name tab-job -- true").text
    kernel.run("%session queue tab-queue --slots 1 --pause")
    kernel.run("%session sweep --name tab-sweep --queue tab-queue --over n=1..100000 --no-wait -- true")
    for line, offered in {
        "logs tab": ["tab-job", "tab-sweep"],
        "submit --after tab": ["tab-job", "tab-sweep"],
        "sweep --after=tab": ["tab-job", "tab-sweep"],
        "submit --queue tab": ["tab-queue"],
        "queue tab": ["tab-queue", "tab-sweep"],
        "info tab-sweep-99999": ["tab-sweep-99999"],
        "sweep --re": ["--replace", "--retries"],
        "run --ou": ["--out"],
    }.items():
        assert sorted(kernel.complete(f"%session {line}")) == offered, line
    assert len(kernel.complete("%session logs tab-sweep-")) == 200
    kernel.run("%session close tab-sweep --purge")


@pytest.mark.slow
def test_tab_in_bash(cli, sandbox):
    cli("sweep", "--name", "bashed", "--over", "n=1", "--", "echo found-{n}")
    with pexpect.spawn(
        "bash", ["--norc"], env={**sandbox.env, "TERM": "dumb"}, cwd=sandbox.project, timeout=DEADLINE
    ) as bash:
        bash.sendline("complete -o default -C jupyter-sessions jupyter-sessions jupyter")
        bash.sendline("jupyter sessions lo\tbashed-\t")
        bash.expect("found-1")


@pytest.mark.slow
def test_every_example_runs_on_the_command_line(project):
    port = str(free_port())

    def line(verb):
        return example_in(help_of(verb)).replace("jupyter sessions", "jupyter-sessions").replace("8000", port)

    def run(verb):
        where = {"env": project.env, "cwd": project.project, "timeout": DEADLINE}
        done = subprocess.run(["bash", "-c", line(verb)], input=b"", capture_output=True, **where)
        # `doctor` also exits with 1 if it finds something to fix on this machine.
        assert done.returncode == 0 or (verb == "doctor" and b"Reached" in done.stdout), done
        return done.stdout.decode()

    said = {verb: run(verb) for verb in [*STORY.split(), "open", "mcp"]}
    assert "0.01" in said["sweep"] and "loss" in said["logs"]
    # The server's input is closed, so `attach` takes no keys, and must not say that Ctrl-] detaches.
    for verb, shows in {"attach": r"Ctrl-C detaches[\s\S]*Serving", "dashboard": "web"}.items():
        said[verb] = line(verb)
        with pexpect.spawn(said[verb], env=project.env, cwd=project.project, timeout=DEADLINE) as terminal:
            terminal.expect(shows)
            terminal.sendintr()
            terminal.expect(pexpect.EOF)
            assert terminal.wait() == 0
    said.update({verb: run(verb) for verb in ("stop", "close")})
    assert said.keys() == VERBS.keys()


@pytest.mark.slow
def test_every_example_runs_in_a_kernel(project, kernel):
    port, verbs = str(free_port()), [*STORY.split(), "open", "attach", "dashboard", "stop", "close"]
    for verb in verbs:
        kernel.run(example_in(help_of(verb, "%session")).replace("8000", port))
    assert {*verbs, "mcp"} == VERBS.keys()
    for name in CALLS:
        kernel.run(example_in(getattr(js, name).__doc__))


@pytest.mark.slow
def test_list_shows_a_runs_latest_notice_and_info_shows_all(cli, api):
    cli("run", "--name", "noted", "--env", "BASH_ENV=a", "--env", "ARGV0=b", "--", "true")
    first, last = api.get("sessions", name="noted")["sessions"][0]["notices"]
    listed, info = cli("list").stdout, cli("info", "noted").stdout
    assert (first in listed, last in listed, first in info, last in info) == (False, True, True, True)
