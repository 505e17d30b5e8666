"""`python -m benchmarks [NAME...]` prints a Markdown table. A missed target is reported, not an error."""

from __future__ import annotations

import sys

from tests.support.hosts import Server
from tests.support.sandbox import Sandbox

from . import (
    cells,
    code,
    data,
    listing,
    logs,
    project_files,
    python_jobs,
    queues,
    scale,
    slurm,
    terminals,
)

BENCHMARKS = {
    each.__name__: each
    for each in [
        *(terminals.throughput, terminals.echo, cells.cells, cells.start_up, logs.long_log, logs.text),
        *(terminals.stalled_viewer, scale.idle_sessions, scale.growth, project_files.project_files),
        *(cells.commands, data.data, queues.jobs, queues.pending, python_jobs.python_jobs),
        *(listing.listing, scale.results, code.code, logs.redraws, slurm.slurm),
    ]
}


def main(names: list[str]) -> None:
    if unknown := set(names) - BENCHMARKS.keys():
        sys.exit(f"No benchmark {', '.join(unknown)}. There are: {', '.join(BENCHMARKS)}")
    sandbox = Sandbox()
    try:
        server = Server(sandbox).start()
        print("| Work | Ours | Peer | Target | |\n|---|---|---|---|---|")
        for name in names or BENCHMARKS:
            for row in BENCHMARKS[name](server):
                verdict = "met" if row.met else "missed"
                print(f"| {row.work} | {row.ours} | {row.peer} | {row.target} | {verdict} |", flush=True)
    finally:
        sandbox.close()


if __name__ == "__main__":
    main(sys.argv[1:])
