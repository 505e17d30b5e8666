import re

from tests.support.api import Api
from tests.support.waiting import eventually

VIEW = "application/vnd.jupyter-sessions.view+json"


def test_status_line_has_name_state_code_duration_and_folder(kernel):
    heading = kernel.run("%session run --name job -- true").shown
    assert re.fullmatch(rf"✔ job · succeeded · exit code 0 · \d+\.\d s · {kernel.project}", heading)


def test_plain_output_is_the_same_on_every_run(kernel):
    first, second = (kernel.run("%session run --plain -- echo hi").outputs[0]["data"] for _ in range(2))
    assert first == second
    assert first["text/plain"] == "✔ succeeded · exit code 0\nhi"
    assert VIEW not in first


def test_quiet_shows_output_only_in_a_failure(kernel):
    assert len(kernel.run("%session run --quiet -- seq 3").shown.splitlines()) == 1
    assert kernel.execute("%session run --quiet -- seq 3; false").error.endswith("1\n2\n3")


def test_colours_are_kept_in_html_and_left_out_of_text(kernel):
    cell = kernel.run(r"%session run -- printf '\033[1;31mred\033[0m \033[38;2;200;100;50mown\033[m\n'")
    assert cell.shown.endswith("\nred own")
    assert '<span style="font-weight:bold;color:#e5484d">red</span>' in cell.html
    assert '<span style="color:#c86432">own</span>' in cell.html


def test_hostile_names_and_output_stay_text(kernel):
    (kernel.project / "evil").write_text(
        "<script>alert(1)</script>\n\x1b]8;;javascript:alert(1)\x07link\x1b]8;;\x07\n\x1b]52;c;aGk=\x07"
        'http://localhost:1/"onmouseover=alert(1) \n'
    )
    cell = kernel.run("%session start --name '<img src=x>' --ready-text onmouse -- cat evil; sleep 300")
    for html in (cell.html, kernel.run("%session list").html, kernel.run("%session history").html):
        assert set(re.findall(r"<(\w+)", html)) <= {
            "div",
            "span",
            "b",
            "pre",
            "a",
            "table",
            "thead",
            "tbody",
            "tr",
            "th",
            "td",
            "code",
        }
        assert set(re.findall(r'href="([^"]*)"', html)) <= {"http://localhost:1/"}
        assert "&lt;img src=x&gt;" in html
    assert "javascript" not in cell.html
    assert "\x1b" not in cell.shown


def test_cut_says_how_much_was_left_out_and_how_to_see_it(kernel):
    lines = kernel.run("%session run --name count -- seq 1000").shown.splitlines()
    assert lines[1:3] == ["… 950 earlier lines left out. See them with: %session logs count", "951"]
    assert len(kernel.run("%session run --tail all -- seq 1000").shown.splitlines()) == 1001


def test_flood_is_saved_in_under_64_kib(kernel):
    for command in (
        r"yes $'\033[31mcoloured \033[32mline' | head -c 20000000",
        r"yes '<&>é' | tr -d '\n' | head -c 3000000",
        r"yes $(printf '\033[3%sm<' 1 2 3 4 5 6 1 2 3 4 5 6 1 2 3 4 5 6 1 2 3 4 5 6 1 2 3 4) | head -n 500",
    ):
        cell = kernel.run(f"%session run -- {command}")
        assert cell.saved_bytes < 64 * 1024
        assert "left out" in cell.shown


def test_a_tail_past_the_limit_is_all_of_it(kernel):
    assert kernel.run("%session run --tail 2000000 -- echo hi").shown.endswith("\nhi")


def test_a_display_that_never_showed_troubles_no_later_cell(kernel):
    refuse = "mock.patch.object(js.Session, '_screen', side_effect=js.SessionError('refused'))"
    assert (
        "refused" in kernel.execute(f"from unittest import mock\nwith {refuse}: js.run(command='cat')").error
    )
    assert kernel.run("pass").outputs == []


def test_a_dashboards_cell_closes_the_last_one(kernel):
    for name in ("first", "second"):
        kernel.run(f"{name} = %session dashboard", cell_id="board")
    assert kernel.value("[first.comm is None, second.comm is None]") == [True, False]
    kernel.run("second.close()")


def test_output_is_live_while_the_cell_runs(kernel):
    cell = kernel.begin("%session run -- echo first; until [ -e go ]; do sleep 0.05; done; echo second")
    kernel.until(lambda: "\nfirst" in cell.shown)
    assert "running" in cell.shown
    (kernel.project / "go").touch()
    assert kernel.finish(cell).shown.endswith("first\nsecond")


def test_two_live_sessions_each_stay_in_their_own_cell(kernel):
    cells = {
        word: kernel.run(f"%session start --name {word} -- read x; echo {word}-$x") for word in ("one", "two")
    }
    last = kernel.run("%session send one a\n%session send two b")
    kernel.until(lambda: all("succeeded" in cell.shown for cell in cells.values()))
    assert [cell.shown.splitlines()[-1] for cell in cells.values()] == ["one-a", "two-b"]
    assert [cell.bundles(VIEW)[0]["finished"] for cell in cells.values()] == [True, True]
    assert last.outputs == []


def test_running_a_cell_again_releases_its_last_display(kernel):
    for _ in range(4):
        kernel.run("%session start --name echo -- cat", cell_id="same")
    kernel.run("%session send echo wake")
    count = "sum(t.name == 'session-display' for t in __import__('threading').enumerate())"
    eventually(lambda: kernel.value(count) == 1)


def test_each_need_has_its_own_display(kernel):
    (kernel.project / "jupyter-sessions.toml").write_text(
        '[actions]\na = "echo A"\nbad = "echo why; exit 5"\n'
        'top = { command = "echo T", needs = ["a"] }\nblocked = { command = "echo no", needs = ["bad"] }'
    )
    cell = kernel.run("%session run top")
    kernel.until(lambda: [text.splitlines()[-1] for text in cell.bundles("text/plain")] == ["A", "T"])
    error = kernel.execute("%session run blocked").error
    assert 'it needs "bad", which failed with exit code 5' in error
    assert error.endswith("why")


def test_beside_a_live_terminal_the_kernel_renders_only_for_the_saved_notebook(kernel, module_sandbox):
    api = Api(module_sandbox.sessions / "run/0/host.sock", kernel.project)
    ticks = "until [ -e tick ]; do sleep 0.05; done; for n in $(seq 100); do echo $n; sleep 0.01; done"
    cell = kernel.begin(f"%session run --name ticks -- {ticks}")
    kernel.until(lambda: "running" in cell.shown)
    [run] = api.get("sessions", cwd=kernel.project)["sessions"]
    with api.socket() as terminal:
        terminal.attach(run["runId"], window=65536)
        (kernel.project / "tick").touch()
        kernel.until(lambda: "\n" in cell.shown)
        before = cell.messages
        kernel.finish(cell)
    assert "100" in cell.shown
    seconds = (api.get(f"sessions/{run['runId']}")["endedAt"] - run["startedAt"]) / 1000
    assert cell.messages - before <= 5 + seconds / 2
