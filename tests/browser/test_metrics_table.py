"""What JupyterLab's table says of missing metrics, and of its jobs' notices."""

import pytest
from playwright.sync_api import expect

from .test_sweeps import saved_sweep


@pytest.mark.slow
def test_the_table_says_why_a_metric_is_missing_and_what_a_job_left(lab):
    command = 'echo "loss $n%"; [ $n = 9.5 ] || { sleep 99 & }'
    over, metrics = [{"keys": ["n"], "rows": [["10"], ["9.5"]]}], {"loss": None, "acc": None}
    sweep = lab.api.post(
        "actions/sweep", cwd=lab.api.cwd, name="lr", over=over, command=command, metrics=metrics
    )
    lab.open(lab.write_notebook(saved_sweep(sweep["goal"]["sweep"]["id"])))
    cell = lab.cell().node
    expect(cell).to_contain_text('lr-1, lr-2: "acc" is missing. Nothing in the output matches it.')
    expect(cell).to_contain_text("lr-1: Hung up in the background")
    cell.get_by_role("button", name="loss", exact=True).click()
    expect(cell.locator("tbody tr").first).to_contain_text("9.5%missing")
