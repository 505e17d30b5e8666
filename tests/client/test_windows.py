"""What a Windows user meets, in a Python from which all that Windows lacks has been removed."""

import subprocess
import sys
import textwrap

import pexpect
import pytest

from tests.support.hosts import Server
from tests.support.waiting import DEADLINE

# Libraries choose their ways by the platform, so they are imported before it changes.
AS_WINDOWS = """
import asyncio, os, select, selectors, signal, socket, subprocess, sys, zoneinfo
{libraries}
sys.modules.update(dict.fromkeys("termios tty pty fcntl resource pwd grp".split()))
for module, names in [
    (select, "poll epoll POLLIN"),
    (selectors, "PollSelector EpollSelector"),
    (socket, "AF_UNIX"),
    (signal, "SIGHUP SIGKILL SIGPIPE SIGUSR1 SIGWINCH SIGQUIT SIGTSTP"),
    (os, "getuid geteuid uname fork setsid killpg getpgrp tcgetpgrp getpriority pread O_NONBLOCK O_NOCTTY"),
]:
    for name in names.split():
        vars(module).pop(name, None)
selectors.DefaultSelector = selectors.SelectSelector
sys.platform = "win32"
"""


def as_windows(code, libraries=""):
    return ["-c", AS_WINDOWS.format(libraries=libraries) + textwrap.dedent(code)]


def output_of(sandbox, args):
    options = {"env": sandbox.env, "cwd": sandbox.project, "stdin": subprocess.DEVNULL, "text": True}
    return subprocess.check_output([sys.executable, *args], stderr=subprocess.STDOUT, **options)


def on_a_console(sandbox, args):
    options = {"env": sandbox.env, "cwd": sandbox.project, "encoding": "utf-8", "timeout": DEADLINE}
    with pexpect.spawn(sys.executable, args, **options) as child:
        text = child.read()
        assert child.wait() == 0, text
    return text


def test_every_verb_says_to_use_wsl(sandbox):
    code = """
        from jupyter_sessions.ui.cli.main import main
        from jupyter_sessions.ui.commands.verbs import VERBS
        for name, verb in VERBS.items():
            words = [given.get("nargs") for (first, *_), given in verb.arguments if first[0] != "-"]
            assert main([name, *["web"] * (words.count(None) + words.count("+"))]) == 1
        assert main(["run", "--capture", "--", "true"]) == 1
        print(len(VERBS) + 1)
    """
    *messages, count = on_a_console(sandbox, as_windows(code)).splitlines()
    assert messages == ["jupyter-sessions needs Linux or macOS. On Windows, use WSL."] * int(count)


@pytest.mark.slow
def test_magics_and_calls_say_to_use_wsl(sandbox):
    libraries = """
import ipywidgets, psutil
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
"""
    code = """
        shell.run_cell("%load_ext jupyter_sessions\\nimport jupyter_sessions as js")
        cells = ["%session", "%session run -- true", "%%session run\\ntrue", "js.run('build')", "js.shell()"]
        for cell in cells:
            shell.run_cell(cell)
        shell.kernel = None
        shell.get_parent = dict
        for cell in cells:
            shell.run_cell(cell)
    """
    lines = output_of(sandbox, as_windows(code, libraries)).splitlines()
    assert lines == ["SessionError: jupyter-sessions needs Linux or macOS. On Windows, use WSL."] * 10


@pytest.mark.slow
def test_client_works_against_a_server_elsewhere(sandbox):
    sandbox.write("site/src/page", "")
    server = Server(sandbox).start()
    code = f"""
        import jupyter_sessions as js
        from jupyter_sessions import aio
        where = {server.url!r}, {server.token!r}
        client = js.Client(*where, folder="site")
        os.sep = "\\\\"
        client.run(command="echo found $(ls)", cwd=".\\\\src")
        os.sep = "/"
        assert client.run(command="rev", input="abc\\n").stdout == b"cba\\n"
        assert client.run(command="kill -9 $$", check=False).signal == 9
        with client.start(command="read name; echo hello $name") as job:
            job.send("you")
            assert list(job.follow()) == ["you", "hello you"] == job.read().text.splitlines()
        assert client.shell().exec("echo hi").output == "hi\\n"
        loop.run_until_complete(aio.Client(*where).run(command="echo awaited"))
    """
    libraries = """
import ssl, websocket
loop = asyncio.new_event_loop()
for name in ("add_reader", "add_writer"):  # Windows' own loop has neither.
    setattr(loop, name, getattr(asyncio.AbstractEventLoop(), name))
"""
    text = on_a_console(sandbox, as_windows(code, libraries))
    assert "found page" in text and "awaited" in text
