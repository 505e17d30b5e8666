"""A sweep whose code is edited."""

import pytest
from playwright.sync_api import expect

from .test_sweeps import saved_sweep


@pytest.mark.slow
def test_the_table_the_sidebar_and_a_notification_name_the_file(lab, tmp_path):
    (script := tmp_path / "fit.sh").write_text("echo began; until [ -e go ]; do sleep 0.02; done")
    over = [{"keys": ["n"], "rows": [["1"], ["2"]]}]
    goal = lab.api.post("actions/sweep", cwd=str(tmp_path), name="lr", over=over, command="sh fit.sh")["goal"]
    lab.open(lab.write_notebook(saved_sweep(goal["sweep"]["id"])))
    lab.command("jupyter-sessions:show")
    cell, toast = lab.cell().node, lab.page.get_by_text("lr is held, since fit.sh changed.")
    expect(cell).to_contain_text("began")
    script.unlink()
    script.write_text("true")
    expect(cell.get_by_role("status")).to_have_text("held")
    expect(cell).to_contain_text("since fit.sh changed")
    expect(lab.page.locator(".jp-Sessions-sidebar")).to_contain_text("fit.sh changed")
    expect(toast).to_be_visible()

    cell.get_by_role("button", name="Resume").click()
    (tmp_path / "go").touch()
    expect(cell.get_by_role("status")).to_have_text("succeeded")
    expect(cell.get_by_role("button", name="code", exact=True)).to_be_visible()
    expect(toast).to_be_hidden()
