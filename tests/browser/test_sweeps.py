"""A sweep's table, and the sidebar's queues."""

import json

import nbformat
import pytest
from playwright.sync_api import expect

from tests.support.waiting import eventually

SWEEP_TYPE = "application/vnd.jupyter-sessions.sweep+json"
JOB = 'echo "<b>loss $n"; [ $n -lt 3 ] || until [ -e {0}/go ]; do sleep 0.02; done; [ $n != 2 -o -e {0}/go ]'


def start(lab, folder, **fields):
    over = [{"keys": ["n"], "rows": [[str(n)] for n in range(1, 13)]}]
    fields.update(
        cwd=lab.api.cwd, name="lr", over=over, command=JOB.format(folder), metrics={"loss": r"loss (\d+)"}
    )
    return lab.api.post("actions/sweep", **fields)["goal"]["sweep"]["id"]


def saved_sweep(key):
    data = {
        "text/html": "<b>as saved</b>",
        "text/plain": "",
        SWEEP_TYPE: {"version": 1, "sweep": key, "name": "lr"},
    }
    return nbformat.v4.new_code_cell("pass", outputs=[nbformat.v4.new_output("display_data", data)])


def test_the_table_is_live_with_no_kernel_and_its_end_is_saved(lab, tmp_path):
    path = lab.open(lab.write_notebook(saved_sweep(start(lab, tmp_path))))
    cell = lab.cell().node
    rows, state = cell.locator("tbody tr"), cell.get_by_role("status")
    expect(rows.nth(2)).to_contain_text("<b>loss 3")
    expect(rows.nth(1)).to_have_text("<b>loss 2")
    expect(rows.first).to_contain_text("failed (exit code 1)")

    cell.get_by_role("button", name="Pause").click()
    expect(state).to_have_text("paused")
    (tmp_path / "go").touch()
    expect(cell).to_contain_text("2 succeeded · 1 failed · 9 pending")
    cell.get_by_role("button", name="Resume").click()
    expect(state).to_have_text("failed")
    cell.get_by_role("button", name="Retry failed").click()
    expect(state).to_have_text("succeeded")

    for first in ("lr-1", "lr-12"):
        cell.get_by_role("button", name="loss", exact=True).click()
        expect(rows.first.get_by_role("button")).to_have_text(first)
    eventually(lambda: lab.save() or "12 succeeded" in json.dumps(lab.api.get(f"/api/contents/{path}")))
    rows.first.get_by_role("button").click()
    expect(lab.page.get_by_role("tab", name="lr-12", exact=True)).to_be_visible()


@pytest.mark.slow
def test_an_untrusted_or_erased_sweep_shows_what_was_saved(lab, tmp_path):
    for key, trusted in [(start(lab, tmp_path), False), ("0" * 16, True)]:
        lab.open(lab.write_notebook(saved_sweep(key), trusted=trusted))
        expect(lab.cell().saved).to_have_text("as saved")


def test_the_sidebar_has_the_queue_and_the_sweep_as_one_row(lab, tmp_path):
    lab.api.post("host/queues/gpu", gpus=["0", "1"])
    start(lab, tmp_path, queue="gpu")
    lab.command("jupyter-sessions:show")
    sidebar = lab.page.locator(".jp-Sessions-sidebar")
    queues, running = (
        sidebar.get_by_role("list", name=name).get_by_role("listitem") for name in ("Queues", "Running")
    )
    expect(queues).to_contain_text("2 of 2 slots8 pending")
    expect(running).to_contain_text("2 of 12, 1 failed")
    sidebar.get_by_role("button", name="Pause the queue gpu").click()
    expect(queues).to_contain_text("paused")

    sidebar.get_by_role("button", name="Open lr").click()
    tab = lab.page.locator(".jp-Sessions-sweepTab")
    tab.get_by_role("button", name="Stop").click()
    expect(tab).to_contain_text("2 stopped · 8 not started")
