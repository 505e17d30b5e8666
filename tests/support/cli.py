"""The command line, as a script runs it: with no keyboard."""

import subprocess

from .waiting import DEADLINE


class Cli:
    def __init__(self, sandbox):
        self._sandbox = sandbox

    def begin(self, *args, env=None, stdin=subprocess.DEVNULL, **options):
        process = subprocess.Popen(
            ["jupyter-sessions", *args],
            env={**self._sandbox.env, **(env or {})},
            cwd=self._sandbox.project,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )
        self._sandbox.cleanup.enter_context(process)
        self._sandbox.cleanup.callback(process.kill)
        return process

    def finish(self, process, code=0, input=None):
        out, err = process.communicate(input, DEADLINE)
        result = subprocess.CompletedProcess(process.args, process.returncode, out, err)
        assert result.returncode == code and "Traceback" not in err, (result.returncode, out[-2000:], err)
        return result

    def __call__(self, *args, code=0, input=None, **options):
        piped = {} if input is None else {"stdin": subprocess.PIPE}
        return self.finish(self.begin(*args, **piped, **options), code, input)
