"""The verbs for queues and sweeps."""

from __future__ import annotations

from dataclasses import asdict

from ...client import axes, jobs, sweep
from ...client.errors import UsageError
from ...client.info import info_of
from ...client.options import (
    SubmitOptions,
    SweepOptions,
    display_options,
    folder_of,
    inherited,
)
from ...client.run import Run
from ...client.running import python_call
from ...client.session import Session, check_exit
from ...display import job_tables as tables
from ...display import status
from ...wire.limits import MAX_TABLE_ROWS
from .base import Commands


class JobCommands(Commands):
    def do_submit(self) -> Session:
        options = self._options(SubmitOptions)
        with self._what_to_run() as (action, args):
            run = jobs.SubmitCall(self.scope, self.front, action, args, options).submit()
        # It ends at once if a run in its --after has already failed.
        if run.exit and not run.state["hasStarted"] and self.args.check is not False:
            check_exit(run, Session(run))
        self.show_submitted(run)
        return Session(run)

    def show_submitted(self, run: Run) -> None:
        self._report(run)

    def do_sweep(self) -> sweep.Sweep:
        options = self._options(SweepOptions)
        over = axes.from_options(self.args.over or (), python_call(None, (), options))
        with self._what_to_run() as (action, args):
            return sweep.SweepCall(self.scope, self.front, action, args, over, options).sweep()

    def do_retry(self) -> list[Session]:
        runs = self.scope.find_each(self.args.names)
        retried = jobs.retry(self.scope, self.front, runs, dict(self.args.env or ()))
        for run, count in retried:
            if run.state["sweep"]:
                self.front.say(
                    status.printable(f'Retrying {count:,} job{"s" * (count > 1)} of "{run.name}".')
                )
                self.front.follow(run, display_options(self._options()), lambda state: True)
            else:
                self._report(run)
        for run, _ in retried:
            if run.exit and not run.state["hasStarted"]:
                check_exit(run, Session(run))
        if not retried:
            self.front.write("Nothing to retry: each has succeeded, is live, or was closed or run again.\n")
        return [Session(run) for run, _ in retried]

    def do_queue(self) -> None:
        args = self.args
        if args.pause and args.resume:
            raise UsageError("Give --pause or --resume, not both.")
        changes = args.slots, args.gpus, True if args.pause else False if args.resume else None
        named = self.scope.named(args.name) if args.name and changes[:2] == (None, None) else []
        runs = [run for run in named if run.state["sweep"] and run.name == args.name]
        if (
            runs
            and changes[2] is not None
            and (not runs[-1].exit or args.name not in (each.name for each in jobs.queues(self.scope)))
        ):
            (sweep.Sweep(runs[-1]).pause if args.pause else sweep.Sweep(runs[-1]).resume)()
            self._report(runs[-1])
            return
        if args.name is None and changes == (None, None, None):
            queues = jobs.queues(self.scope)
        else:
            queues = [jobs.set_queue(self.scope, self.front, args.name or "default", *changes)]
        found = list(map(asdict, queues))
        self._show(tables.of_queues(found), {"queues": found})

    def do_diff(self) -> None:
        run, other = self.scope.find(self.args.name), self.args.other and self.scope.find(self.args.other)
        body = {"other": other.id} if other else inherited(self.scope, self.front, has_keyboard=False)
        text = run.endpoint.post(f"{run.id}/diff", body)["text"]
        self.front.write(text or "Nothing differs in command, parameters, code or packages.\n")

    def do_checkout(self) -> None:
        run, folder = self.scope.find(self.args.name), folder_of(self.scope, {"cwd": self.args.folder})
        done = run.endpoint.post(f"{run.id}/checkout", {"folder": folder}, repeatable=False)
        lead = (
            f'Wrote the code of "{run.name}" to {done["folder"]}. Data that git does not track is left out.'
        )
        self.front.write(status.printable(" ".join([lead, *done["notes"]])) + "\n")

    def do_info(self) -> None:
        run = self.scope.find(self.args.name)
        info, tally = info_of(run), run.state["sweep"]
        if tally and self.args.json:
            info["rows"] = sweep.rows_of(run.endpoint, tally["id"], for_json=True)
        notes = (
            info["notes"] if tally else [*info["notes"], *run.state["notices"]]
        )  # A sweep's table has them.
        self._show(tables.of_info({**info, "notes": notes}), info)
        if tally and not self.args.json:
            self.front.show_bundle(sweep.table_of(run, plain=False, limit=MAX_TABLE_ROWS)["data"])
