"""A cell's terminal with no kernel: the notebook was saved while its run was going."""

import json
import re
import time

import nbformat
import pytest
from playwright.sync_api import expect

from tests.browser.lab import MIME, Lab, saved_cell
from tests.support.waiting import eventually

ECHO = 'echo ready; while read -r line; do echo "got <$line>"; done'
FULL_SCREEN = """
import curses
def main(screen):
    screen.refresh()  # Its modes are set here, before all that a history and the scrollback hold.
    print("\\r" * 600_000 + "\\n" * 6000, flush=True)
    screen.clear()
    key = ""
    while key != "q":
        rows, cols = screen.getmaxyx()
        screen.erase()
        screen.addstr(0, 0, f"size {rows}x{cols} key {key!r}")
        screen.addstr(rows - 1, cols - 7, "corner")
        key = screen.getkey()
curses.wrapper(main)
print("left")
"""


def details(lab, run_id):
    return lab.api.get(f"sessions/{run_id}")


def listed(lab):
    return [session["runId"] for session in lab.api.get("sessions")["sessions"]]


def press_ctrl_on_a_russian_layout(lab, letter, latin):
    key = {"modifiers": 2, "key": letter, "code": f"Key{latin}", "windowsVirtualKeyCode": ord(latin)}
    devtools = lab.context.new_cdp_session(lab.page)
    for kind in ("rawKeyDown", "keyUp"):
        devtools.send("Input.dispatchKeyEvent", {"type": kind, **key})
    devtools.detach()


def test_typing_paste_and_ctrl_c_reach_the_program(lab):
    _, cell = lab.show(ECHO)
    cell.type("dd é\n")
    cell.shows("got <dd é>")
    lab.page.evaluate("navigator.clipboard.writeText('pasted\\n')")
    lab.page.keyboard.press("Control+v")
    cell.shows("got <pasted>")
    cell.terminal.dblclick(position={"x": 20, "y": 10})
    keyboard = lab.page.keyboard
    for key in ("Control", "c", "c"):  # With a selection it copies, however long it is held.
        keyboard.down(key)
    for key in ("Control", "c"):
        keyboard.up(key)
    assert lab.page.evaluate("navigator.clipboard.readText()") == "ready"
    expect(cell.terminal.locator(".xterm-selection > div")).to_have_count(0)  # So the next one interrupts.
    cell.type("alive\n")
    cell.shows("got <alive>")
    lab.page.keyboard.press("Control+c")
    expect(cell.state).to_have_text(re.compile("killed|failed"))
    lab.page.keyboard.type("xdd")  # Keys that were meant for the program do not cut the cell.
    expect(cell.terminal).to_be_visible()
    cell.shows("got <pasted>")


@pytest.mark.slow
def test_it_leaves_the_focus_and_the_shortcuts_to_the_notebook(lab):
    run_id, cell = lab.show(ECHO)
    cells = lab.page.locator(".jp-Cell")
    cell.shows("ready")
    expect(cell.terminal.locator("textarea")).not_to_be_focused()
    cell.type("b")
    lab.page.keyboard.press("Control+s")  # Saves. In the terminal it would stop the output.
    press_ctrl_on_a_russian_layout(lab, "ы", "S")
    lab.page.keyboard.press("Enter")
    cell.shows("got <b>")
    expect(cells).to_have_count(1)
    press_ctrl_on_a_russian_layout(lab, "ь", "M")
    expect(cell.node).to_be_focused()
    cell.terminal.click()
    lab.page.keyboard.press("Control+m")
    lab.page.keyboard.press("b")
    expect(cells).to_have_count(2)
    cell.button("Stop job").press("Enter")
    expect(cell.state).to_have_text("stopped")
    assert lab.api.output(run_id).count("got") == 1
    lab.page.keyboard.press("b")  # The focus did not go with the button.
    expect(cells).to_have_count(3)


@pytest.mark.slow
def test_it_grows_to_its_limit_and_stays_put_when_the_run_ends(lab):
    run_id, cell = lab.show("echo one; read; seq 3; read; seq 500; read", maxRows=12)
    heights = []
    for last, rows in [("one", 2), ("3", 6), ("500", 12)]:
        cell.shows(last)
        row = cell.screen.locator("> div").first.bounding_box()["height"]
        frame = cell.terminal.locator(".jp-Sessions-frame")
        eventually(lambda: round(frame.bounding_box()["height"] / row) == rows, f"{rows} rows")  # noqa: B023
        heights.append(cell.height)
        lab.api.post(f"{run_id}/input", input="\n")
    expect(cell.state).to_have_text("succeeded")
    facts = cell.output.locator(".jp-Sessions-facts > span")
    expect(facts).to_contain_text(["job", "succeeded", "exit code 0", " s", lab.server.sandbox.project.name])
    assert heights[0] < heights[1] < heights[2] == cell.height


@pytest.mark.slow
def test_a_full_screen_program_gets_its_keys_and_follows_the_width(lab):
    lab.server.sandbox.write("full.py", FULL_SCREEN)
    run_id = lab.start("python full.py")
    lab.api.wait(run_id, "corner")
    lab.open(lab.write_notebook(saved_cell(run_id)))
    cell = lab.cell()
    cell.shows("size 12x")
    cell.terminal.click()
    lab.page.keyboard.press("ArrowUp")
    cell.shows("key 'KEY_UP'")
    lab.page.keyboard.press("Escape")
    cell.shows(r"key '\x1b'")
    lab.page.keyboard.press("Control+f")
    cell.shows(r"key '\x06'")
    before = details(lab, run_id)["cols"]
    cell.output.evaluate("node => { node.style.maxWidth = '500px' }")
    after = eventually(
        lambda: (cols := details(lab, run_id)["cols"]) < before and cols, "a narrower terminal"
    )
    cell.shows(f"size 12x{after} ")
    expect(cell.screen.locator("> div").last).to_contain_text("corner")
    lab.page.keyboard.press("q")
    cell.shows("left")


@pytest.mark.slow
def test_search_links_and_the_log(lab):
    _, cell = lab.show("echo needle needle needle; seq 200; echo http://localhost:9/docs; read")
    expect(cell.output.get_by_role("link")).to_have_attribute("href", "http://localhost:9/docs")
    cell.terminal.click()
    lab.page.keyboard.press("Control+f")
    cell.output.get_by_role("textbox", name="Find in the terminal").fill("needle")
    cell.shows("needle")
    expect(cell.output.get_by_role("search")).to_contain_text("3/3")
    cell.button("Previous match").dblclick()
    expect(cell.output.get_by_role("search")).to_contain_text("1/3")
    cell.output.get_by_role("textbox", name="Find in the terminal").focus()
    lab.page.keyboard.press("Escape")
    expect(cell.terminal.locator("textarea")).to_be_focused()
    with lab.page.expect_download() as download:
        cell.button("Download log").click()
    assert download.value.path().read_text().startswith("needle needle needle\n1\n2\n")


def test_it_follows_the_theme(lab):
    _, cell = lab.show(ECHO)
    expect(cell.screen).to_have_css("color", re.compile(r"rgba?\(0, 0, 0"))
    lab.command("apputils:change-theme", theme="JupyterLab Dark")
    expect(cell.screen).to_have_css("color", "rgb(255, 255, 255)")
    expect(lab.page.locator("#jupyterlab-splash")).to_have_count(0)


@pytest.mark.slow
def test_a_lost_connection_shows_and_loses_nothing(lab):
    run_id, cell = lab.show(ECHO)
    cell.shows("ready")
    lab.page.evaluate("tap.deaf = true")  # These arrive, but the page never hears so, and sends them again.
    cell.type("one\n")
    lab.api.wait(run_id, "got <one>")
    lab.page.evaluate("tap.cut = true; tap.deaf = false; tap.sockets.at(-1).close()")
    expect(cell.state).to_contain_text("Connection lost")
    cell.type("three\n")
    lab.api.post(f"{run_id}/input", input="two\n")
    lab.api.wait(run_id, "got <two>")
    lab.page.evaluate("tap.cut = false")
    cell.shows("got <three>")
    expect(cell.state).to_have_text("waiting for input")
    for text in (cell.screen.inner_text(), lab.api.output(run_id)):
        assert re.findall("got <(.*?)>", text) == ["one", "two", "three"]


@pytest.mark.slow
def test_a_run_that_is_replaced_while_the_connection_is_lost_is_read_from_its_log(lab):
    run_id, cell = lab.show("echo ready; read; echo last words")
    cell.shows("ready")
    lab.page.evaluate("tap.cut = true; tap.sockets.at(-1).close()")
    expect(cell.state).to_contain_text("Connection lost")
    lab.api.post(f"{run_id}/input", input="\n")
    lab.api.wait(run_id)
    lab.start("echo another; read")
    lab.page.evaluate("tap.cut = false")
    cell.shows("last words")
    expect(cell.state).to_have_text("succeeded")


@pytest.mark.slow
def test_a_long_paste_arrives_whole(lab):
    _, cell = lab.show("stty raw -echo; echo ready; head -c 1500001 | wc -m")
    cell.shows("ready")
    lab.page.evaluate("navigator.clipboard.writeText('a' + '😀'.repeat(375000))")
    cell.terminal.click()
    lab.page.keyboard.press("Control+v")
    cell.shows("375001")


@pytest.mark.slow
def test_cells_share_one_socket_and_a_query_gets_one_answer(lab):
    ask = r"stty -echo; printf '\033[c'; read -d c; echo asked"
    replayed = r"printf '\033[?1004h\033[?1004l\033[5;0n'"  # xterm.js answers these, and a history has them.
    run_id = lab.start(
        f"{replayed}; echo ready; read -r rest; {ask}; read -r more; echo rest=${{#rest}}${{#more}}"
    )
    lab.api.wait(run_id, "ready")
    lab.open(lab.write_notebook(saved_cell(run_id, readOnly=True), saved_cell(run_id), saved_cell(run_id)))
    watcher, first, second = (lab.cell(index) for index in range(3))
    watcher.shows("ready")
    watcher.type("w")
    expect(watcher.button("Stop")).to_have_count(0)
    first.type("\n")
    second.shows("asked")
    second.type("\n")
    for cell in (watcher, first, second):
        cell.shows("rest=00")
    assert "w" not in lab.api.output(run_id)
    assert details(lab, run_id)["views"] == 1
    assert lab.page.evaluate("tap.sockets.filter(socket => socket.readyState == 1).length") == 1
    lab.close_tabs()
    eventually(lambda: details(lab, run_id)["views"] == 0, "the view to close")


def test_a_run_with_no_standard_input_takes_only_ctrl_c(lab):
    run_id = lab.start("echo ready; sleep 1000", stdin=False)
    lab.open(lab.write_notebook(saved_cell(run_id)))
    cell = lab.cell()
    expect(cell.output).to_contain_text("takes no input")
    cell.shows("ready")
    cell.type("e")
    lab.page.keyboard.press("Control+c")
    expect(cell.state).to_have_text(re.compile("killed|failed"))
    assert lab.page.get_by_text("The terminal of job has a problem").count() == 0


@pytest.mark.slow
def test_stop_ends_a_flood_and_the_view_catches_up(lab):
    run_id, cell = lab.show("trap 'echo the end; exit' INT; yes")
    cell.shows("y")
    eventually(lambda: details(lab, run_id)["q"] > 8_000_000, "more than a browser could draw")
    cell.button("Stop job").click()
    expect(cell.state).to_have_text("stopped")
    cell.shows("the end")


@pytest.mark.slow
def test_a_finished_run_has_no_terminal_until_it_is_asked_for(lab):
    run_id = lab.start(r"head -c 3000000 /dev/zero | tr '\0' '\r'; echo from the log")
    lab.api.wait(run_id)
    lab.api.delete(run_id)
    lab.open(lab.write_notebook(saved_cell(run_id, finished=True), saved_cell(run_id)))
    final, stale = lab.cell(0), lab.cell(1)
    stale.shows("from the log")
    expect(stale.state).to_have_text("succeeded")
    expect(final.saved).to_have_text("as it was saved")
    expect(final.node.locator(".xterm")).to_have_count(0)
    with lab.page.expect_response(re.compile("/snapshot")) as log:
        final.button("Show in a terminal").click()
    final.shows("from the log")
    assert len(log.value.body()) <= 1024 and not log.value.json()["truncated"]
    assert listed(lab) == []


def test_the_end_of_a_run_that_no_kernel_reports_is_saved(lab):
    run_id = lab.start("echo begin; read; echo the result; exit 3", expectedExit=3)
    path = lab.open(lab.write_notebook(saved_cell(run_id, tail=1, later="kept")))
    lab.cell().shows("begin")
    lab.api.post(f"{run_id}/input", input="\n")
    output = f"notebook().content.model.cells.get(0).outputs.get(0).data['{MIME}']"
    lab.page.wait_for_function(f"{output}.finished")
    lab.save()
    data = nbformat.read(lab.server.sandbox.project / path, 4).cells[0].outputs[0].data
    heading, _, *lines = data["text/plain"].splitlines()
    assert "ended as expected" in heading and lines == ["the result"] and "the result" in data["text/html"]
    assert data[MIME]["later"] == "kept"
    lab.cell().shows("begin")  # The terminal stays.


@pytest.mark.slow
def test_what_cannot_be_shown_live_shows_its_saved_html(lab):
    run_id = lab.start(ECHO)
    odd = [saved_cell("0" * 24), saved_cell(run_id, version=2), saved_cell("../create"), saved_cell(None)]
    lab.open(lab.write_notebook(*odd))
    expect(lab.cell().output).to_contain_text("This server does not have this run")
    for cell in map(lab.cell, range(len(odd))):
        expect(cell.saved).to_have_text("as it was saved")
        expect(cell.output.get_by_role("button")).to_have_count(0)
    assert details(lab, run_id)["views"] == 0


@pytest.mark.slow
def test_an_untrusted_notebook_gets_no_keyboard_and_no_buttons(lab):
    run_id = lab.start(ECHO)
    html = "<b>saved</b><img src='data:,' onerror='window.ran = true'>"
    cells = [saved_cell(run_id, html), saved_cell(run_id, finished=True), saved_cell(run_id, open="n")]
    lab.open(lab.write_notebook(*cells, trusted=False))
    expect(lab.cell().output).to_contain_text("Trust this notebook")
    expect(lab.cell(2).saved).to_have_text("as plain text")
    expect(lab.page.locator(".jp-Sessions-output :is(button, textarea, [onerror])")).to_have_count(0)
    assert details(lab, run_id)["views"] == 0

    lab.page.evaluate("void jupyterapp.commands.execute('notebook:trust')")
    lab.page.get_by_role("dialog").locator(".jp-mod-accept").click()
    lab.cell().shows("ready")


@pytest.mark.slow
def test_run_again_is_followed_and_saved_but_another_cells_run_is_not(lab):
    command = "echo run $JUPYTER_SESSION_ID"
    first = lab.start(command)
    lab.api.wait(first)
    path = lab.open(lab.write_notebook(saved_cell(first, finished=True)))
    lab.cell().button("Run job again").click()
    second = eventually(lambda: next((each for each in listed(lab) if each != first), None), "a new run")
    lab.cell().shows(f"run {second}")
    lab.save()
    saved = json.loads((lab.server.sandbox.project / path).read_text())["cells"][0]["outputs"][0]
    assert (saved["data"][MIME]["runId"], saved["metadata"][MIME]) == (first, {"followRunId": second})

    lab.api.wait(second)
    lab.api.wait(lab.start(command))
    lab.close_tabs()
    lab.open(path)
    lab.cell().shows(f"run {second}")
    expect(lab.cell().button("previous run's log")).to_be_visible()


@pytest.mark.slow
@pytest.mark.parametrize("is_open", [True, False])
def test_an_automatic_restart_is_followed(lab, is_open):
    flag = f"failed-{time.monotonic_ns()}"
    command = f"if [ -e {flag} ]; then echo second; read; else echo first; read; touch {flag}; exit 1; fi"
    purpose = {"type": "project-action", "actionId": "job", "executionId": "1"}
    key = lab.api.command(command, restart="on-failure", purpose=purpose)
    run_id = details(lab, key)["runId"]
    path = lab.write_notebook(saved_cell(run_id))
    if is_open:
        lab.open(path)
        lab.cell().shows("first")
    lab.api.post(f"{run_id}/input", input="\n")
    eventually(lambda: listed(lab) not in ([], [run_id]), "the restart")
    lab.open(path)
    lab.cell().shows("second")


@pytest.mark.slow
def test_two_browsers_share_a_session(lab, browser):
    run_id = lab.start(ECHO)
    path = lab.open(lab.write_notebook(saved_cell(run_id)))
    other = Lab(browser, lab.server, viewport={"width": 800, "height": 600}).visit("lab/workspaces/other")
    other.open(path)
    widths = []
    for typist, word in [(lab, "here"), (other, "there")]:
        typist.cell().type(f"{word}\n")
        lab.cell().shows(f"got <{word}>")
        other.cell().shows(f"got <{word}>")
        widths.append(details(lab, run_id)["cols"])
    assert widths[0] > widths[1]  # The one who typed last sets the size.
    other.context.close()


@pytest.mark.slow
def test_the_newest_lines_can_be_reached_in_an_output_view(lab):
    lab.show("seq 1000 1200; read", maxRows=50)[1].shows("1200")
    lab.command("notebook:create-output-view")
    view = lab.page.locator(".jp-LinkedOutputView")
    last = view.locator(".xterm-rows").get_by_text("1200")
    expect(last).to_be_attached()
    expect(last).not_to_be_in_viewport()
    view.locator(".jp-Sessions-bar").hover()
    lab.page.mouse.wheel(0, 5000)
    expect(last).to_be_in_viewport()


def test_output_can_neither_link_to_a_script_nor_set_the_clipboard(lab):
    lab.page.evaluate("navigator.clipboard.writeText('mine')")
    link = r"\033]8;;{}\007{}\033]8;;\007\n".format
    links = link("javascript:window.hit=1", "script") + link("http://localhost:9/", "page")
    _, cell = lab.show(rf"printf '\033]52;c;dGhlaXJz\007{links}<img src=x onerror=window.hit=1>'; read")
    cell.shows("<img src=x")
    asked = []  # xterm.js asks before it follows such a link.
    lab.page.on("dialog", answer := lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    for word in ("script", "page"):
        box = eventually(cell.screen.get_by_text(word).bounding_box)  # None while its row is redrawn.
        lab.page.mouse.move(box["x"] + 5, box["y"] + 5, steps=2)
        lab.page.mouse.click(box["x"] + 12, box["y"] + 5)
    eventually(lambda: lab.page.evaluate("true") and asked, "the ordinary link to be followed")
    lab.page.remove_listener("dialog", answer)
    assert len(asked) == 1 and "localhost:9" in asked[0]
    assert lab.page.evaluate("window.hit") is None and cell.output.locator("img").count() == 0
    assert lab.page.evaluate("navigator.clipboard.readText()") == "mine"
