"""What a sweep notes of its jobs' outputs and sources as it ends."""

from __future__ import annotations

import asyncio

from .... import globs
from ....holder import results
from ....wire.errors import some_of
from ...core import Runtime
from ...runs import freshness
from ...runs.sources import Sources
from .files import SUCCEEDED
from .job_set import Sweep


def note_outputs(sweep: Sweep) -> None:
    """Note what the jobs have generated. They may share files, so this waits for the sweep's end. Blocks."""
    requests = (sweep.step_of(number, 1).request for number in sweep.in_state(SUCCEEDED))
    patterns = {pattern for request in requests for pattern in globs.wanted(request.generates)}
    cwd, folder = sweep.spec.template.cwd, str(sweep.files.folder)
    damaged = results.read(folder)["generated"]
    generated = {pattern: results.outputs(cwd, pattern) for pattern in patterns - damaged.keys()}
    results.write(folder, {"generated": generated | damaged, "edited": []})


def forget_intact_outputs(sweep: Sweep) -> None:
    """Before a retry, keep only the notes of outputs that have been damaged. Its end keeps those. Blocks."""
    cwd, folder, check = sweep.spec.template.cwd, sweep.files.folder, freshness.Check([])
    noted = results.read(str(folder))["generated"].items()
    unwanted = globs.unwanted(sweep.spec.template.generates)
    damaged = {each: files for each, files in noted if check.changed_outputs(cwd, each, unwanted, folder)}
    results.write(str(folder), {"generated": damaged, "edited": []})


async def note_outdated_rows(runtime: Runtime, sweep: Sweep) -> None:
    """As a sweep ends, add a notice of the jobs whose sources have changed since they ran."""

    def outdated() -> dict[str, str]:
        sources, found = Sources(), {}
        for number in sweep.in_state(SUCCEEDED):
            request, folder = sweep.step_of(number, 1).request, runtime.store.folder(sweep.run_id_of(number))
            if reason := sources.changed(request, folder, sweep.files.folder):
                found[sweep.name_of(number)] = reason
        return found

    if found := await asyncio.to_thread(outdated):
        reason = next(iter(found.values()))
        sweep.run.record.notices += (
            f"Out of date, since {reason}: {some_of(list(found))}. Run the sweep again.",
        )
