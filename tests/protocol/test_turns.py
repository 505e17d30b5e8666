import pytest

from tests.support.steps import IDLE, busy_shell, details, prompted, refusal
from tests.support.waiting import eventually, need

SLOW = "sh -c 'echo $0ing; read x; echo got $x; exit 5' wait"


@pytest.fixture(params=["bash", "zsh", "fish"])
def key(api, request):
    need(request.param)
    return api.shell(shell=request.param)


def turn(api, key, command, **fields):
    reply = api.post(f"{key}/exec", command=command, **fields)
    return reply["exitCode"], reply["output"]


def test_a_turn_has_its_own_output_and_exit_code_and_leaves_its_state(api, key, folder):
    (folder / "below").mkdir()
    assert turn(api, key, "cd below; export KEPT=yes") == (0, "")
    assert turn(api, key, "echo $KEPT; basename $PWD; sh -c 'exit 42'") == (42, "yes\nbelow\n")
    assert turn(api, key, "printf unfinished") == (0, "unfinished\n")
    assert turn(api, key, "no-such-command")[0] == 127
    assert turn(api, key, "echo 'unclosed")[0] not in (0, None)
    assert turn(api, key, "echo \"wow!!\" 'a\tb' | tr '\t' T\necho 界 # comment") == (0, "wow!! aTb\n界\n")
    api.post(f"{key}/input", input="half typed")
    assert turn(api, key, "echo " + "x" * 9000 + " | wc -c")[1].strip() == "9001"
    assert not details(api, key)["busy"]


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_a_turn_ends_after_the_shells_output_has_been_redirected(api, folder, shell):
    need(shell)
    key = prompted(api, shell=shell)
    assert turn(api, key, "exec >log 2>&1")[0] == 0
    assert turn(api, key, "echo filed; (exit 3)")[0] == 3
    assert "filed\n" in (folder / "log").read_text()


def test_every_view_sees_a_turn_which_a_second_does_not_disturb(api, key, later):
    with api.socket() as socket:
        socket.attach(key, readOnly=True)
        first = later(turn, api, key, SLOW)
        assert SLOW in socket.read_until("waiting")
    second = api.request("POST", f"{key}/exec", {"command": "echo second"})
    assert (second.status, second.json["code"], second.json["fatal"]) == (409, "BUSY", False)
    assert details(api, key)["busy"]
    api.post(f"{key}/input", input="this\r")
    assert first.result() == (5, "waiting\nthis\ngot this\n")


def test_ctrl_c_a_timeout_and_the_shells_own_exit_each_end_a_turn(api, key, later):
    first = later(turn, api, key, SLOW)
    api.wait(key, "waiting")
    api.post(f"{key}/input", input="\x03")
    assert first.result()[0] == 130
    reply = api.post(f"{key}/exec", command="sleep 600", timeout=0.1)
    assert reply["timedOut"] and reply["exitCode"] != 0
    assert turn(api, key, "exec sh -c 'echo bye; exit 9'") == (9, "bye\n")
    reply = api.request("POST", f"{key}/exec", {"command": "true"}).json
    assert (reply["code"], reply["fatal"]) == ("NOT_RUNNING", True)


def test_an_interrupt_reaches_the_job_that_follows_one_which_caught_it(api, key, later):
    catches = """sh -c 'trap "echo caught; exit 0" INT; echo $0ing; read x' wait"""
    first = later(api.post, f"{key}/exec", command=f"{catches}; sleep 600", turnId="ours")
    api.wait(key, "waiting")
    assert api.post(f"{key}/interrupt", turnId="other") == {"interrupted": False, "ended": False}
    assert api.post(f"{key}/interrupt", turnId="ours") == {"interrupted": True, "ended": True}
    assert first.result()["output"].count("caught") == 1
    assert api.post(f"{key}/interrupt")["interrupted"] is False
    assert turn(api, key, "echo free") == (0, "free\n")


def test_a_job_that_outlasts_the_grace_gets_one_interrupt_and_goes_on(api, later):
    key = prompted(api, grace=0.7)
    saves = """bash -c 'trap "echo caught" INT; echo $0ing; until read x; do :; done' wait"""
    first = later(turn, api, key, saves)
    api.wait(key, "waiting")
    assert api.post(f"{key}/interrupt") == {"interrupted": True, "ended": False}
    api.post(f"{key}/input", input="\r")
    code, output = first.result()
    assert (code, output.count("caught")) == (0, 1)


def test_a_turn_that_ignores_ctrl_c_is_killed_after_the_grace(threaded, later):
    host = threaded()
    api, key = host.api, prompted(host.api, grace=500)
    command = f"sh -c 'trap \"\" INT; echo $0ing; {IDLE}' wait"
    first = later(api.post, f"{key}/exec", command=command, timeout=500)
    api.wait(key, "waiting")
    eventually(lambda: host.runtime.sessions.get(key).turn.start)
    for _ in ("timeout", "grace"):
        host.skip(0)
        host.skip(501)
    assert first.result().items() >= {"timedOut": True, "exitCode": 137}.items()
    assert turn(api, key, "echo alive") == (0, "alive\n")


@pytest.mark.parametrize("route", [("POST", "one/restart"), ("DELETE", "one")])
def test_a_restart_or_a_close_cancels_the_turn(api, later, route):
    prompted(api, sessionId="one")
    first = later(api.request, "POST", "one/exec", {"command": SLOW})
    api.wait("one", "waiting")
    assert api.request(*route).status == 200
    assert first.result().json.items() >= {"code": "TURN_CANCELLED", "fatal": True}.items()
    if route[0] == "POST":
        assert turn(api, "one", "echo new") == (0, "new\n")


def test_a_turn_that_outlasts_its_host_is_not_said_to_be_over(standalone, later):
    api = standalone.api
    turn = later(api.request, "POST", f"{(key := prompted(api))}/exec", {"command": SLOW})
    api.wait(key, "waiting")
    standalone.stop()
    assert "The command goes on in" in turn.result().json["message"]


def test_a_stop_ends_a_turn_without_success(api, later):
    key = prompted(api)
    first = later(turn, api, key, SLOW)
    api.wait(key, "waiting")
    api.post(f"{key}/stop")
    assert first.result()[0] != 0


def test_a_turn_needs_a_shell_that_can_take_one(api):
    for key in (api.command(IDLE), api.shell(shell="sh")):
        reply = api.request("POST", f"{key}/exec", {"command": "true"})
        assert refusal(reply) == (400, "Turn could not begin") and reply.json["fatal"]
    assert refusal(api.request("POST", f"{key}/exec", {"command": " "}))[1] == "Terminal command is required"


def test_a_turn_that_cannot_begin_does_not_leave_the_session_busy(threaded, monkeypatch):
    api = threaded().api
    key = busy_shell(api)
    with monkeypatch.context() as patch:
        patch.setattr("jupyter_sessions.host.terminal.turns.JOB_SECONDS", 0)
        reply = api.request("POST", f"{key}/exec", {"command": "echo typed"}).json
    assert (reply["code"], reply["fatal"]) == ("TURN_NOT_STARTED", True)
    api.post(f"{key}/input", input="\x03")
    assert api.request("POST", f"{key}/exec", {"command": "echo \ud800"}).json["code"] == "TURN_NOT_STARTED"
    assert turn(api, key, "echo free") == (0, "free\n")


def test_a_turn_keeps_the_users_prompt_hook(api):
    key = prompted(api)
    turn(api, key, "PROMPT_COMMAND='LAST=$?'")
    assert turn(api, key, "(exit 3)")[0] == 3
    assert turn(api, key, "echo $LAST") == (0, "3\n")


def test_a_shell_started_from_one_that_took_turns_has_no_trace_of_them(api):
    key = prompted(api)
    turn(api, key, "export PROMPT_COMMAND=true")
    turn(api, key, "true")
    assert turn(api, key, "echo exit | bash --norc -i 2>&1 | grep -c 'not found'") == (1, "0\n")
