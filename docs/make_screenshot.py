"""Takes screenshot.png in a real JupyterLab: `python -m docs.make_screenshot`."""

import contextlib
import shutil
from pathlib import Path

from playwright.sync_api import expect

from tests.browser.lab import Lab, chromium, start_server
from tests.support.sandbox import Sandbox

DOCS = Path(__file__).parent
CELLS = [
    "%load_ext jupyter_sessions\n%session queue cpu --slots 2",
    "%session start web",
    "%%session sweep --name rates --queue cpu --over RATE=0.001,0.005,0.02,0.1,0.3 "
    "--metric loss\nEPOCHS=40 python train.py",
]

with contextlib.closing(Sandbox()) as sandbox, chromium() as browser:
    sandbox.project = shutil.copytree(DOCS.parent / "notebooks", sandbox.home / "tutorial")
    lab = Lab(
        browser, start_server(sandbox), viewport={"width": 1340, "height": 800}, device_scale_factor=1.25
    )
    lab.visit().open(lab.write_notebook(*CELLS, path="garden.ipynb"), kernel=True)
    lab.command("jupyter-sessions:show")
    lab.page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    expect(lab.cell(2).node).to_contain_text("2 succeeded")
    lab.page.wait_for_timeout(2000)  # For the next jobs' sparklines.
    lab.scroll_to(0)
    lab.page.screenshot(path=DOCS / "screenshot.png")
