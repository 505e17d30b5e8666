"""Four progress bars, as programs draw them on a terminal of 100 columns. Each function takes the frames."""

import functools
import io
import itertools

from rich.console import Console
from rich.progress import Progress, SpinnerColumn
from tqdm import tqdm


def with_rich(frames, *, lines_every=None):
    out, clock = io.StringIO(), functools.partial(next, itertools.count(step=0.01))
    console = Console(
        file=out, force_terminal=True, width=100, height=24, _environ={"TERM": "xterm-256color"}
    )
    columns = SpinnerColumn(), *Progress.get_default_columns()
    with Progress(*columns, console=console, auto_refresh=False, get_time=clock) as progress:
        tasks = [progress.add_task(f"[green]layer {n}", total=frames * (n + 1)) for n in range(4)]
        for frame in range(frames):
            for task in tasks:
                progress.advance(task)
            progress.refresh()
            if lines_every and frame % lines_every == 0:
                console.print("reached step", frame)
    return out.getvalue()


def with_tqdm(frames):
    out = io.StringIO()
    options = {"total": frames, "file": out, "ncols": 100, "ascii": False, "mininterval": 0, "miniters": 1}
    bars = [tqdm(position=n, **options) for n in range(4)]
    for bar in bars * frames:
        bar.update()
    for bar in bars:
        bar.close()
    return out.getvalue()


def like_docker(frames):
    """`docker pull` goes up to one layer's row, draws it, and comes back down."""
    parts = ["latest: Pulling from library/python\n", *(f"{n:012x}: Waiting\n" for n in range(4))]
    for frame, layer in itertools.product(range(frames), (2, 0, 3, 1)):
        bar = f"[{'=' * (50 * frame // frames) + '>':<50}] {frame * 0.013:.1f}MB/{frames * 0.013:.1f}MB"
        parts.append(f"\x1b[{4 - layer}A\x1b[2K\r{layer:012x}: Downloading {bar}\r\x1b[{4 - layer}B")
    return "".join(parts)


BARS = {
    "rich": with_rich,
    "rich, with lines printed above": functools.partial(with_rich, lines_every=10),
    "tqdm": with_tqdm,
    "docker pull": like_docker,
}
