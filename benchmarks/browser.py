"""What the JupyterLab extension costs, in real Chromium: python -m benchmarks.browser"""

from __future__ import annotations

import argparse
import contextlib
import statistics
from typing import Any

import nbformat

from jupyter_sessions.display.cell import run_output
from jupyter_sessions.display.options import DisplayOptions
from jupyter_sessions.ui.notebook import render
from tests.browser.lab import Lab, chromium, saved_cell, start_server
from tests.support.sandbox import Sandbox

RUNS = 100
FLOOD_MS = 3000
LOG = r"for n in $(seq 20); do printf 'step %s of 20: \033[32mpassed\033[0m in 0.%s s\n' $n $n; done"

# From the command that opens it until every output is in the page, and the next frame has been painted.
OPEN = """async ([path, selector, count]) => {
  const frame = () => new Promise(requestAnimationFrame);
  const began = performance.now();
  const kernelPreference = {shouldStart: false, canStart: false};
  const panel = await jupyterapp.commands.execute('docmanager:open', {path, kernelPreference});
  while (panel.node.querySelectorAll(selector).length < count) await frame();
  await frame();
  await frame();
  return performance.now() - began;
}"""

FRAME_GAPS = """async ms => {
  const gaps = [], began = performance.now();
  for (let last = began; last - began < ms; ) {
    await new Promise(requestAnimationFrame);
    gaps.push(performance.now() - last);
    last = performance.now();
  }
  return gaps;
}"""

# From the click until the cell says so, and then until its terminal has the run's last line.
STOP = """async output => {
  const until = async check => {
    while (!check()) await new Promise(requestAnimationFrame);
    return performance.now() - began;
  };
  const began = performance.now();
  output.querySelector('[title=Stop]').click();
  return [
    await until(() => output.querySelector('[role=status]').textContent == 'stopped'),
    await until(() => output.querySelector('.xterm-rows').textContent.includes('the end')),
  ];
}"""


def opening(lab: Lab, rounds: int) -> tuple[float, float]:
    """The median times for a notebook of plain outputs, and for one of finished runs with the same text."""
    plain, runs = [], []
    for number in range(RUNS):
        run_id = lab.start(LOG, name=f"job-{number}")
        lab.api.wait(run_id)
        html = run_output(lab.api.get(f"{run_id}/screen"), DisplayOptions())["text/html"]
        runs.append(saved_cell(run_id, html, finished=True))
        stream = nbformat.v4.new_output("stream", text=lab.api.output(run_id, format="raw"))
        plain.append(nbformat.v4.new_code_cell("pass", outputs=[stream]))
    notebooks = {
        lab.write_notebook(*plain): ".jp-RenderedText pre",
        lab.write_notebook(*runs): ".jp-Sessions-saved pre",
    }
    times: dict[str, list[float]] = {path: [] for path in notebooks}
    for _ in range(rounds + 1):
        for path, selector in notebooks.items():
            times[path].append(lab.page.evaluate(OPEN, [path, selector, RUNS]))
            lab.close_tabs()
    lab.end_all()
    of_plain, of_runs = (statistics.median(each[1:]) for each in times.values())  # The first round warms up.
    return of_plain, of_runs


def flood(lab: Lab) -> dict[str, Any]:
    _, cell = lab.show("trap 'echo the end; exit' INT; yes", maxRows=render.MAX_ROWS)
    cell.shows("y")
    gaps = lab.page.evaluate(FRAME_GAPS, FLOOD_MS)
    stopped, drawn = cell.output.evaluate(STOP)
    lab.close_tabs()
    lab.end_all()
    return {"gaps": gaps, "stopped": stopped, "drawn": drawn}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with contextlib.closing(Sandbox()) as sandbox, chromium() as browser:
        lab = Lab(browser, start_server(sandbox)).visit()
        plain, runs = opening(lab, rounds)
        floods = [flood(lab) for _ in range(rounds)]

    def spread(times: list[float]) -> str:
        return f"{statistics.median(times):.0f} ms (worst {max(times):.0f} ms)"

    rows = [
        ("Measure", f"Median of {rounds}", "Target"),
        (f"Open {RUNS} plain outputs", f"{plain:.0f} ms", ""),
        (f"Open {RUNS} finished runs", f"{runs:.0f} ms ({runs / plain:.2f} x)", "at most 2 x"),
        ("During `yes`: between frames", spread([gap for each in floods for gap in each["gaps"]]), ""),
        ("During `yes`: Stop to stopped", spread([each["stopped"] for each in floods]), "under 1000 ms"),
        ("During `yes`: Stop to the last line", spread([each["drawn"] for each in floods]), ""),
    ]
    for measure, result, target in rows:
        print(f"{measure:<38}{result:<28}{target}".rstrip())


if __name__ == "__main__":
    main()
