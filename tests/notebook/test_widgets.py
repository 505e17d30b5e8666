import re
import threading

import ipywidgets
import pytest
from ipywidgets.widgets import widget as widget_module

import jupyter_sessions as js
from jupyter_sessions.client import front_end
from jupyter_sessions.client.lookup import Scope
from jupyter_sessions.ui.notebook.dashboard import Dashboard
from tests.support.waiting import eventually


def open_widgets():
    is_version_7 = ipywidgets.__version__.startswith("7.")
    return set(ipywidgets.Widget.widgets if is_version_7 else widget_module._instances)


@pytest.fixture(autouse=True)
def nothing_is_left(inside, standalone, without_bundle):
    before = open_widgets()
    yield
    eventually(lambda: not [t for t in threading.enumerate() if t.name == "session-widget"], "threads to end")
    assert open_widgets() == before


def submit(box, text):
    """In the order in which a browser sends them."""
    box._handle_custom_msg({"event": "submit"}, [])
    box.value = text


def test_widget_shows_output_takes_input_stops_and_runs_again():
    job = js.start(command="echo '<b>'; while read line; do echo got-$line; done")
    first, widget = job.run_id, job.widget()
    eventually(lambda: "&lt;b&gt;" in widget.output.value)
    submit(widget.input, "it")
    eventually(lambda: "got-it" in widget.output.value)
    assert widget.input.value == ""
    widget.stop_button.click()
    eventually(lambda: widget.stop_button.disabled and widget.input.disabled)
    assert job.end_reason == "stopped"
    widget.again_button.click()
    eventually(lambda: not widget.stop_button.disabled)
    assert job.run_id != first
    widget.close()


def test_widget_sends_an_empty_line_and_follows_a_restart_from_elsewhere():
    job = js.start(command="read line; echo got-$line-$JUPYTER_SESSION_ID; cat", name="job")
    widget = job.widget()
    submit(widget.input, "")
    eventually(lambda: f"got--{job.run_id}" in widget.output.value)
    again = js.get("job").restart()
    again.send("next")
    eventually(lambda: f"got-next-{again.run_id}" in widget.output.value)
    widget.stop_button.click()
    assert again.wait().end_reason == "stopped"
    widget.close()


def test_widget_masks_its_input_while_echo_is_off():
    widget = js.start(command="read -s -p Key: k; echo length ${#k}").widget()
    eventually(lambda: widget.input.layout.display == "none" and widget.secret.layout.display is None)
    submit(widget.secret, "abc")
    eventually(lambda: "length 3" in widget.output.value)
    widget.close()


def test_widget_composes_and_shows_a_refusal():
    widget = js.run(command="true").widget()
    tabs = ipywidgets.Tab([widget])
    submit(widget.input, "late")
    eventually(lambda: "has ended" in widget.problem.value)
    for part in (tabs.layout, tabs, widget):
        part.close()


def test_dashboard_runs_stops_and_closes(inside):
    inside.write("jupyter-sessions.toml", '[actions]\nspin = "while :; do :; done"')
    board = Dashboard(Scope.here(), front_end.current())
    row = board.rows["spin"]
    assert "not run" in row.cells[1].value
    row.run_button.click()
    eventually(lambda: "running" in row.cells[1].value and re.search(r">[1-9]\d*%", row.cells[3].value))
    assert re.search(r"\d [kM]B<", row.cells[4].value)
    row.stop_button.click()
    eventually(lambda: "stopped" in row.cells[1].value)
    js.run(command="true", name="<i>")
    other = eventually(lambda: board.rows.get("<i>"))
    eventually(lambda: "&lt;i&gt;" in other.cells[0].value)
    other.close_button.click()
    eventually(lambda: list(board.rows) == ["spin"])
    board.close()


def test_dashboard_stops_an_action_that_waits_for_its_needs(inside):
    inside.write(
        "jupyter-sessions.toml",
        '[actions]\nslow = "sleep 300"\n[actions.top]\ncommand = "true"\nneeds = "slow"',
    )
    board = Dashboard(Scope.here(), front_end.current())
    top, slow = board.rows["top"], board.rows["slow"]
    top.run_button.click()
    eventually(lambda: "running" in slow.cells[1].value and not top.stop_button.disabled)
    top.stop_button.click()
    eventually(lambda: "stopped" in slow.cells[1].value and "not started" in top.cells[1].value)
    board.close()


def test_dashboard_stops_a_group_and_asks_before_it_closes_one(inside):
    web = 'web = { command = "echo up; sleep 300", ready = { text = "up" } }'
    inside.write("jupyter-sessions.toml", f'[actions]\n{web}\ndev = {{ needs = ["web"] }}')
    js.run("dev")
    board = Dashboard(Scope.here(), front_end.current())
    board.rows["dev"].close_button.click()
    eventually(lambda: "is still running" in board.problem.value)
    assert js.get("web").status == "running" and not board.rows["dev"].stop_button.disabled
    board.rows["dev"].stop_button.click()
    eventually(lambda: "stopped" in board.rows["web"].cells[1].value)
    board.close()
