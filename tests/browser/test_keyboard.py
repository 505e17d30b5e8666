"""A run that the user has just started gets the keyboard when it wants keys, unless they type elsewhere."""

import json
import re
import secrets

import pytest
from playwright.sync_api import expect

from tests.browser.test_sidebar import Sidebar
from tests.support.waiting import eventually, need

LOAD = "%load_ext jupyter_sessions\n"
ASK = "read -s -p 'Key: ' key; echo; echo length ${#key}"
PASSWORD = "badd00x"  # As shortcuts, these add, delete and cut cells.

# A busy notebook draws its far cells late. The next one to open draws none from `first` on, until told to.
HOLD_CELLS_FROM = """first => {
  const createNew = ({content}) => {
    const draw = content._updateForDeferMode;
    content._updateForDeferMode = async (cell, index) => index < first && draw.call(content, cell, index);
    window.drawFarCells = () => {
      delete content._updateForDeferMode;
      content.update();
    };
    hook.dispose();
  };
  const hook = jupyterapp.docRegistry.addWidgetExtension('Notebook', {createNew});
}"""

# What is not shown cannot take the focus. On a busy machine, a page may ask before it has been laid out.
SPINNER_NOT_YET_SHOWN = """{
  const focus = HTMLElement.prototype.focus;
  HTMLElement.prototype.focus = function (...args) {
    if (!this.matches('.jp-Spinner')) focus.apply(this, args);
  };
}"""


class Gate:
    """Holds a command up until the test lets it go on."""

    def __init__(self, app):
        self._file = app.lab.server.sandbox.project / secrets.token_hex(4)
        self.wait = f"until [ -e {self._file} ]; do sleep 0.05; done"

    def open(self):
        self._file.touch()


def sources(app):
    return app.page.evaluate("notebook().content.widgets.map(cell => cell.model.sharedModel.source)")


def run_and_advance(app):
    app.lab.cell().node.locator(".cm-content").click()
    app.page.keyboard.press("Shift+Enter")
    return app.lab.cell()


def keyboard_of(node):
    return node.locator(".xterm-helper-textarea")


def notice(app, text):
    return app.page.locator(".Toastify__toast").filter(has_text=text)


@pytest.mark.slow
def test_a_prompt_gets_the_keyboard_at_the_first_run_and_after_run_again(app):
    app.open(source := f"{LOAD}%session run --name ask -- {ASK}")
    cell = run_and_advance(app)  # Into a new cell's editor, where the user has typed nothing.
    for password in (PASSWORD, PASSWORD * 2):
        expect(cell.state).to_have_text("waiting for input")
        expect(keyboard_of(cell.node)).to_be_focused()
        app.page.keyboard.type(f"{password}\n")
        cell.shows(f"length {len(password)}")
        expect(cell.prompt).to_have_text("[1]:")
        expect(cell.state).to_have_text("succeeded")
        cell.button("Run ask again").click()
    assert sources(app) == [source, ""]


@pytest.mark.slow
def test_a_first_prompt_gets_the_keyboard_without_waiting_for_a_pause(app):
    app.open(f"{LOAD}%session run -- while sleep 0.2; do printf .; done & {ASK}")
    expect(keyboard_of(run_and_advance(app).node)).to_be_focused()


@pytest.mark.slow
def test_a_new_shell_gets_the_keyboard(app):
    app.open(*(cells := [f"{LOAD}%session shell typed", "kept", "too"]))
    cell = run_and_advance(app)
    expect(keyboard_of(cell.node)).to_be_focused()
    app.page.keyboard.type(f"echo {PASSWORD}$((6 * 7))\n")
    cell.shows(f"{PASSWORD}42")
    assert sources(app) == cells and notice(app, "typed").count() == 0


@pytest.mark.slow
def test_the_rest_of_an_answer_whose_prompt_has_gone_is_no_shortcut(app):
    app.open(*(cells := [f"{LOAD}%session run --quiet -- read -n 2 -s -p 'Key: ' key", "kept", "too"]))
    cell = run_and_advance(app)
    expect(keyboard_of(cell.node)).to_be_focused()

    def has_left():
        app.page.keyboard.type("x")
        return cell.node.evaluate("node => node === document.activeElement")

    eventually(has_left)
    app.page.keyboard.type("x\n")
    assert sources(app) == cells
    app.page.keyboard.type("b")
    eventually(lambda: len(sources(app)) == 4)


@pytest.mark.slow
def test_a_prompt_that_follows_an_unfinished_answer_gets_its_keys(app):
    app.open(f"{LOAD}%session run --quiet -- read -n 1 -p 'Sure? ' a\n%session run --name next -- {ASK}")
    cell = run_and_advance(app)
    expect(keyboard_of(cell.node)).to_be_focused()
    app.page.keyboard.type("y")
    expect(cell.node.get_by_role("textbox", name="Terminal of next")).to_be_focused()
    app.page.keyboard.type(f"{PASSWORD}\n")
    cell.shows(f"length {len(PASSWORD)}")


@pytest.mark.slow
def test_an_editor_gets_the_keyboard(app):
    need("vim")
    notes = app.lab.server.sandbox.write("notes.txt", "first\nsecond\n")
    app.open(*(cells := [f"{LOAD}%session run -- vim -u NONE -i NONE -n notes.txt", "kept", "too"]))
    cell = run_and_advance(app)
    cell.shows("second")
    expect(keyboard_of(cell.node)).to_be_focused()
    app.page.keyboard.type("dd:wq\n")
    expect(cell.state).to_have_text("succeeded")
    assert (notes.read_text(), sources(app)) == ("second\n", cells)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", ["", pytest.param("--quiet", marks=pytest.mark.slow)], ids=["shown", "quiet"]
)
def test_a_late_prompt_leaves_the_keys_with_the_cell_that_is_being_edited(app, options):
    gate = Gate(app)
    app.open(f"{LOAD}%session run --name ask {options} -- {gate.wait}; {ASK}")
    cell = run_and_advance(app)
    expect(app.lab.cell(1).node.locator(".cm-content")).to_be_focused()
    app.page.keyboard.type("x = ")
    gate.open()
    expect(waits := notice(app, "ask is waiting for input")).to_be_visible()
    expect(cell.output).to_contain_text("Click below to answer")
    app.page.keyboard.type("1\ny = 2")
    assert sources(app)[1] == "x = 1\ny = 2"
    waits.get_by_role("button", name="Go there").click()
    expect(keyboard_of(cell.node)).to_be_focused()
    app.page.keyboard.type(f"{PASSWORD}\n")
    expect(cell.prompt).to_have_text("[1]:")
    assert "length 7" in app.api.output(app.state_of("ask")["runId"])
    expect(waits).to_have_count(0)


@pytest.mark.slow
def test_a_page_that_is_slow_to_draw_the_terminal_gets_no_input_box(app):
    gate = Gate(app)
    app.open(f"{LOAD}%session run --name ask --quiet -- {gate.wait}; {ASK}")
    cell = run_and_advance(app)
    expect(editor := app.lab.cell(1).node.locator(".cm-content")).to_be_focused()
    app.page.keyboard.type("x = ")
    expect(cell.node).to_contain_text("running")
    gate.open()
    app.page.evaluate("for (const end = Date.now() + 7000; Date.now() < end; );")
    expect(notice(app, "ask is waiting for input")).to_be_visible()
    assert app.page.locator(".jp-Stdin").count() == 0
    expect(editor).to_be_focused()


def run_all_to_a_far_prompt(app):
    app.open(LOAD, *["pass"] * 30, f"%session run --name ask -- seq 40; {ASK}", *["pass"] * 30)
    app.page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    app.page.wait_for_function("notebook().content.activeCellIndex == 31")
    return app.page.locator(".jp-Sessions-output")


@pytest.mark.slow
@pytest.mark.parametrize("app", ["lab"], indirect=True)
def test_a_prompt_gets_the_keyboard_however_late_the_notebook_draws_its_cell(app):
    app.page.evaluate(HOLD_CELLS_FROM, 20)
    output = run_all_to_a_far_prompt(app)
    app.page.wait_for_timeout(11_000)  # The notebook gives up a scroll after 10 s.
    assert output.count() == 0
    app.page.evaluate("drawFarCells()")
    output.wait_for(state="attached")
    expect(keyboard_of(output)).to_be_focused()
    expect(output.locator(".xterm-rows").get_by_text("Key:")).to_be_in_viewport()


@pytest.mark.slow
@pytest.mark.parametrize("app", ["lab"], indirect=True)
def test_a_prompt_stays_in_view_when_the_last_cell_is_drawn_after_it(app):
    app.page.evaluate(HOLD_CELLS_FROM, 32)
    output = run_all_to_a_far_prompt(app)
    expect(keyboard_of(output)).to_be_focused()
    app.page.evaluate("drawFarCells()")
    app.page.wait_for_function("!notebook().content.widgets.at(-1).isPlaceholder()")
    app.page.wait_for_timeout(500)  # For the scroll to that cell, which Run All has asked for.
    expect(output.locator(".xterm-rows").get_by_text("Key:")).to_be_in_viewport()


@pytest.mark.slow
def test_run_all_scrolls_to_a_prompt_that_is_off_screen(app):
    output = run_all_to_a_far_prompt(app)
    output.wait_for(state="attached")
    expect(keyboard_of(output)).to_be_focused()
    expect(output.locator(".xterm-rows").get_by_text("Key:")).to_be_in_viewport()
    app.page.keyboard.type(f"{PASSWORD}\n")
    app.page.wait_for_function("notebook().content.widgets.at(-1).model.executionCount == 62")
    assert "length 7" in app.api.output(app.state_of("ask")["runId"])


@pytest.mark.slow
def test_a_program_that_reads_long_after_its_last_output_is_seen_to_wait(app):
    app.open(f"{LOAD}%session run -- echo thinking; sleep 18; read line; echo got $line", "pass")
    cell = run_and_advance(app)
    expect(cell.state).to_have_text("waiting for input")
    expect(keyboard_of(cell.node)).to_be_focused()


@pytest.mark.slow
@pytest.mark.parametrize("magic", ["%%session exec\n", "%session run --quiet -- "], ids=["exec", "quiet"])
def test_keys_typed_between_two_questions_arrive_and_no_box_is_left(app, magic):
    gate = Gate(app)
    asks = f"stty -echo; read -p 'Password: ' a; {gate.wait}; read -p 'Again: ' b; sleep 1; stty echo"
    cells = [LOAD, f'{magic}{asks}; [ "$a $b" = "{PASSWORD} {PASSWORD}" ]', "print(6 * 7)"]
    path = app.open(*cells)
    app.page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    cell = app.lab.cell(1)
    expect(keyboard_of(cell.node)).to_be_focused()
    app.page.keyboard.type(f"{PASSWORD}\n{PASSWORD[:3]}")
    gate.open()
    cell.shows("Again:")
    app.page.keyboard.type(f"{PASSWORD[3:]}\n")
    expect(app.lab.cell(2).node).to_contain_text("42")
    expect(cell.node).to_contain_text("succeeded")
    expect(cell.node).to_be_focused()
    expect(app.page.locator(".jp-Stdin, .jp-Sessions-output")).to_have_count(0)
    app.lab.save()
    saved = app.api.get(f"/api/contents/{path}")["content"]["cells"][1]["outputs"]
    assert sources(app) == cells and PASSWORD not in json.dumps(saved)


@pytest.mark.slow
def test_a_reopened_notebook_takes_no_keyboard(app):
    path = app.open(f"{LOAD}%session start --name ask -- {ASK}", "pass")
    expect(keyboard_of(run_and_advance(app).node)).to_be_focused()
    app.lab.save()
    app.reopen(path)
    expect(app.lab.cell().state).to_have_text("waiting for input")
    expect(keyboard_of(app.lab.cell().node)).not_to_be_focused()


@pytest.mark.slow
def test_a_widget_gets_the_keyboard_and_again_after_its_button(app):
    app.open(f"{LOAD}%session start --quiet --name ask -- {ASK}\n%session attach --widget ask", "pass")
    widget = run_and_advance(app).node.locator(".jp-Sessions-widget")
    for password in (PASSWORD, PASSWORD * 2):
        expect(keyboard_of(widget)).to_be_focused()
        app.page.keyboard.type(f"{password}\n")
        expect(widget.locator(".xterm-rows")).to_contain_text(f"length {len(password)}")
        expect(widget.get_by_role("status")).to_contain_text("succeeded")
        widget.get_by_role("button", name="Run again").click()


def run_from_the_sidebar(app, actions, name):
    app.lab.command("jupyter-sessions:show")
    (sidebar := Sidebar(app.lab)).define(actions)
    sidebar.button(f"Run {name}").click()
    sidebar.answer("Run")
    return sidebar


def panel_after(app, act):
    """The stock panel that `act` leads to, which in Notebook 7 is a page of its own."""
    if not app.is_notebook_7:
        act()
        return app.page.locator(".jp-Terminal:visible")
    with app.lab.context.expect_page() as opened:
        act()
    return opened.value.locator(".jp-Terminal")


def reach(app, act):
    act()
    if app.is_notebook_7:  # A browser lets only a click open a page.
        notice(app, "key is waiting for input").get_by_role("button", name="Go there").click()


def answer_in(panel):
    expect(panel.locator(".xterm-accessibility-tree")).to_contain_text("Key:")
    expect(keyboard_of(panel)).to_be_focused()
    panel.page.keyboard.type(f"{PASSWORD}\n")


@pytest.mark.slow
def test_the_panel_of_an_action_behind_a_slow_need_does_not_interrupt_typing(app):
    gate = Gate(app)
    app.open("")
    actions = f'slow = "{gate.wait}"\nlogin = {{command = "{ASK}", needs = ["slow"]}}'
    sidebar = run_from_the_sidebar(app, actions, "login")
    expect(sidebar.row("Actions", "login")).to_contain_text("Waiting for slow")
    app.lab.cell().node.locator(".cm-content").click()
    app.page.keyboard.type("x = ")
    gate.open()
    expect(waits := notice(app, "login is waiting for input")).to_be_visible()
    app.page.keyboard.type("1")
    assert sources(app) == ["x = 1"]
    answer_in(panel_after(app, waits.get_by_role("button", name="Go there").click))
    app.api.wait(app.state_of("login")["runId"], "length 7")


@pytest.mark.slow
def test_a_need_that_asks_gets_its_panel_and_so_does_a_run_again_from_the_sidebar(app):
    app.open("")
    gate = Gate(app)
    actions = f'key = "{gate.wait}; {ASK}"\nafter = {{command = "sleep 600", needs = ["key"]}}'
    sidebar = run_from_the_sidebar(app, actions, "after")
    panel = panel_after(app, lambda: reach(app, gate.open))
    panel_after(app, lambda: answer_in(panel))  # That of "after".
    first = app.state_of("key")["runId"]
    app.api.wait(first, "length 7")
    expect(sidebar.row("Running", "after")).to_contain_text("running")
    if not app.is_notebook_7:
        expect(app.page.get_by_role("tab", name="after", exact=True)).to_have_class(re.compile("mod-current"))
        app.lab.close_tabs()
    answer_in(panel_after(app, lambda: reach(app, sidebar.button("Run key again").click)))
    second = eventually(lambda: (key := app.state_of("key")["runId"]) != first and key)
    app.api.wait(second, "length 7")


@pytest.mark.slow
def test_run_in_the_sidebar_shows_the_output_of_a_need_that_fails(app):
    app.open("")
    actions = 'lint = "echo bad indent; exit 1"\nship = {command = "true", needs = ["lint"]}'
    panel = panel_after(app, lambda: run_from_the_sidebar(app, actions, "ship"))
    expect(panel.locator(".xterm-accessibility-tree")).to_contain_text("bad indent")
    app.lab.command("apputils:dismiss-notification")


@pytest.mark.slow
def test_a_run_from_the_dashboard_gets_the_keyboard(app):
    gate = Gate(app)
    app.lab.server.sandbox.write("jupyter-sessions.toml", f'[actions]\nkey = "{gate.wait}; {ASK}"')
    app.open(f"{LOAD}%session dashboard")
    app.lab.cell().run().node.get_by_role("button", name="Run").click()
    answer_in(panel_after(app, lambda: reach(app, gate.open)))
    app.api.wait(app.state_of("key")["runId"], "length 7")


@pytest.mark.slow
@pytest.mark.parametrize("app", ["notebook_7"], indirect=True)
def test_a_terminals_page_gets_the_keyboard_though_its_spinner_could_not(app):
    run_id = app.lab.start(ASK)
    name = app.state_of("job")["terminalName"]
    page = app.lab.context.new_page()
    page.add_init_script(SPINNER_NOT_YET_SHOWN)
    page.goto(f"{app.lab.server.url}terminals/{name}?token={app.lab.server.token}")
    answer_in(page.locator(".jp-Terminal"))
    app.api.wait(run_id, "length 7")
