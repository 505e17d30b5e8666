"""Standalone hosts forked from a process that has made their imports, which are most of a host's start.

Each child imports this module, so it must import nothing else that is slow.
"""

import multiprocessing
import multiprocessing.forkserver
import os
import sys

from jupyter_sessions.host.http import standalone

_context = multiprocessing.get_context("forkserver")


def prepare():
    """Call it outside any sandbox. A sandbox would take the fork server for one of its own processes."""
    # This module too, since IPython 7 puts a `tests` package of its own on the path that a child is given.
    _context.set_forkserver_preload([standalone.__name__, __name__])
    multiprocessing.forkserver.ensure_running()


class ForkedHost(_context.Process):
    """With those parts of `Popen` that the tests use."""

    def __init__(self, args, env, cwd, log):
        super().__init__(target=_become_host, args=(args, env, cwd, log))
        self.start()

    def poll(self):
        return self.exitcode

    def wait(self, timeout=None):
        self.join(timeout)
        assert self.exitcode is not None, "The host did not end"
        return self.exitcode

    returncode = property(poll)


def _become_host(args, env, cwd, log):
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    with open(os.devnull) as nothing, open(log, "ab") as output:
        for fd, file in enumerate([nothing, output, output]):
            os.dup2(file.fileno(), fd)
    sys.argv[1:] = args
    standalone.main()
