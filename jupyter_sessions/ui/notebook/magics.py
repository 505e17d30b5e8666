"""`%session` and `%%session`."""

from __future__ import annotations

import dis
import inspect
from typing import Any

from IPython.core.magic import Magics, line_cell_magic, magics_class, needs_local_scope, no_var_expand
from traitlets import Bool, Enum, Float, Integer, Unicode, Union


@magics_class
class SessionMagics(Magics):
    """Each setting is the default of the option of that name: `%config SessionMagics.tail = 100`."""

    tail = Union(
        [Integer(min=0), Enum(["all"])],
        default_value=None,
        allow_none=True,
        help="How many last lines a cell keeps.",
    ).tag(config=True)
    cols = Integer(None, allow_none=True, help="The terminal's width.").tag(config=True)
    default_shell = Unicode(None, allow_none=True, help="The default of --shell.").tag(config=True)
    timeout = Float(None, allow_none=True, help="Seconds after which a run is stopped.").tag(config=True)
    grace = Float(None, allow_none=True, help="Seconds between Ctrl-C and SIGTERM.").tag(config=True)
    on = Unicode(None, allow_none=True, help="The target to run on.").tag(config=True)
    check = Bool(True, help="Whether a run that fails, fails the cell.").tag(config=True)
    tty = Bool(True, help="Whether a run gets a terminal, or pipes.").tag(config=True)
    quiet = Bool(False, help="Whether to show no output unless it fails.").tag(config=True)
    plain = Bool(False, help="Whether to leave out ids, timings and buttons.").tag(config=True)
    keep = Bool(False, help="Whether sessions outlive an unattended kernel.").tag(config=True)

    @no_var_expand
    @needs_local_scope
    @line_cell_magic
    def session(self, line: str, cell: str | None = None, local_ns: dict[str, Any] | None = None) -> Any:
        """Run commands that belong to the project, and outlive the tab, the kernel and the server.

        %session run build           run an action, and fail the cell if it fails
        %session run -- COMMAND      the same for a command
        %%session run                the same for the cell's body
        %session start web           return once it is ready, and keep its output live
        %session                     list the sessions

        `%session --help` lists every verb, and `%session VERB --help` its options.
        """
        from ...client.session import SessionFailed
        from ..commands.verbs import TAKE_A_COMMAND, HelpWanted
        from . import python_names
        from .commands import NotebookCommands
        from .parsing import parse
        from .variables import Variables

        shell: Any = self.shell
        try:
            args = parse(line, cell, lambda source: eval(source, {**shell.user_ns, **(local_ns or {})}))
        except HelpWanted as help:
            print(help, end="")
            return None
        defaults = {name: getattr(self, name) for name in self.trait_names(config=True)}
        defaults.update(shell=defaults.pop("default_shell"), keep=self.keep or None)
        if args.verb in ("wait", "stop", "send", "close"):  # Their --timeout and --grace differ from a run's.
            defaults, args.plain = {}, self.plain
        elif args.verb == "exec" and self.default_shell not in ("sh", "dash"):
            # sh and dash cannot take turns.
            args.shell = None
        for name, value in defaults.items():
            if getattr(args, name, False) is None:
                setattr(args, name, value)
        commands = NotebookCommands(args)
        if args.python:
            from .python_cells import call_of

            args.command = call_of(args, {**shell.user_ns, **(local_ns or {})})
        if args.verb in TAKE_A_COMMAND:
            names = {*shell.user_ns, *(local_ns or ())} - shell.user_ns_hidden.keys()
            python_names.check(args, line, names, commands.scope)
        variables = Variables(args, shell.user_ns, local_ns or {})
        try:
            result = commands.execute()
        except SessionFailed as failure:
            variables.fill(failure.session, commands.front.say, has_failed=True)
            raise
        variables.fill(result, commands.front.say)
        return None if _is_about_to_be_printed() else result


def _is_about_to_be_printed() -> bool:
    """Whether IPython will print the magic's result, which would repeat the run that was just shown.

    An AST transformer could tell too, but not in the cell that loads the extension.
    """
    caller, entries = inspect.currentframe(), ("run_line_magic", "run_cell_magic")
    while caller and caller.f_code.co_name not in entries:
        caller = caller.f_back
    while caller and caller.f_code.co_name in entries:  # Colab's shell overrides one, and calls IPython's.
        caller = caller.f_back
    if not caller:
        return False
    step = next(each for each in dis.get_instructions(caller.f_code) if each.offset > caller.f_lasti)
    return step.opname == "PRINT_EXPR" or step.argrepr == "INTRINSIC_PRINT"  # Python 3.11, and later.
