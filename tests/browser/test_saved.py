"""What is on screen, and what is saved, is true: after a retry, and once a widget's kernel has gone."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.waiting import eventually

LOAD = "%load_ext jupyter_sessions\n"
ECHO = 'echo ready; while read -r line; do echo "got <$line>"; done'
WIDGETS = f"{LOAD}%session attach --widget echo\n%session dashboard"


def is_saved_alone(app, path, text):
    outputs = app.saved(path)
    return outputs[-1]["output_type"] == "display_data" and text in json.dumps(outputs)


@pytest.mark.slow
def test_a_retry_takes_the_last_rounds_error_away(app, tmp_path):
    job = f"until [ -e {tmp_path}/go ]; do sleep 0.02; done; [ -e {tmp_path}/$n ]"
    path = app.open(f"{LOAD}%session sweep --name lr --jobs 3 --over n=1..3 -- {job}")
    cell = app.lab.cell().run().node
    expect(cell).to_contain_text("3 running")
    app.lab.command("notebook:interrupt-kernel")
    expect(cell).to_contain_text('KeyboardInterrupt: "lr" was stopped.')
    (tmp_path / "go").touch()
    cell.get_by_role("button", name="Retry failed").click()
    eventually(lambda: is_saved_alone(app, path, "3 failed"))

    app.lab.cell().run()
    expect(cell).to_contain_text("SessionFailed")
    for name in "12":
        (tmp_path / name).touch()
    cell.get_by_role("button", name="Retry failed").click()
    eventually(lambda: is_saved_alone(app, path, "1 of 3 jobs did not succeed"))
    expect(cell).not_to_contain_text("3 of 3 jobs")


def shows_the_widgets(cell):
    expect(cell.locator(".jp-Sessions-widget.jp-mod-live .xterm-rows")).to_contain_text("ready")
    expect(cell.get_by_title("Stop echo")).to_be_visible()
    expect(cell.locator(".jp-Sessions-output, .jp-Sessions-projectRuns")).to_have_count(0)


def shows_the_host(app):
    cell = app.lab.cell()
    cell.shows("ready")
    expect(cell.node.locator(".jp-Sessions-projectRuns")).to_contain_text("echo")
    expect(cell.node.locator(".jupyter-widgets")).to_have_count(0)
    expect(cell.node).not_to_contain_text("model not found")


@pytest.mark.slow
def test_widgets_stay_true_after_a_kernel_restart_and_in_a_reopened_notebook(app):
    run_id = app.lab.start(ECHO, name="echo")
    path = app.open(WIDGETS)
    shows_the_widgets(app.lab.cell().run().node)
    app.page.evaluate("notebook().sessionContext.restartKernel()")
    shows_the_host(app)
    app.lab.save()
    app.reopen(path)
    shows_the_host(app)

    app.api.post(f"{run_id}/stop")
    cell = app.lab.cell()
    expect(cell.state).to_have_text("stopped")
    expect(cell.node.locator(".jp-Sessions-projectRuns")).to_contain_text("stopped")
    eventually(lambda: "stopped" in app.saved(path)[0]["data"]["text/plain"])
    app.lab.end_all()
    expect(cell.node).to_contain_text("Saved output. Run the cell again to see it live.")
    expect(cell.node.get_by_text("As of")).to_be_visible()


@pytest.mark.slow
def test_widgets_come_back_after_a_reload_and_say_when_their_kernel_has_died(app):
    app.lab.start(ECHO, name="echo")
    nested = "import ipywidgets, jupyter_sessions as js\nipywidgets.VBox([js.get('echo').widget()])"
    path = app.open(WIDGETS, nested, "import os; os._exit(1)")
    shows_the_widgets(app.lab.cell().run().node)
    inner = app.lab.cell(1).run().node
    expect(inner.get_by_role("button", name="Stop")).to_be_visible()
    app.lab.save()
    app.reload(path)
    shows_the_widgets(app.lab.cell().node)
    # ipywidgets gives up on a box of its own if the models come just as its 2 s wait for them ends.
    outputs = "notebook().content.widgets[1].model.outputs"
    app.page.evaluate(f"{outputs}.fromJSON({outputs}.toJSON())")
    expect(inner.get_by_role("button", name="Stop")).to_be_visible()

    app.lab.cell(2).run()
    app.page.get_by_role("dialog").get_by_role("button", name="Ok").click()
    shows_the_host(app)
    expect(inner.locator(".jp-Sessions-box.jp-mod-kernelGone")).to_be_visible()
    expect(inner.get_by_role("button", name="Stop")).to_have_count(0)
