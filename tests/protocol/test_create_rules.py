import pytest

from tests.support.steps import IDLE, action, details, events, listed, refusal, try_create

RUNNING = "Terminal session is already running with a different"


def test_a_running_id_is_returned_however_its_folder_is_spelled(api, folder):
    (folder / "link").symlink_to(folder)
    (folder / "below").mkdir()
    first = try_create(api, sessionId="one").json
    for cwd in (folder, folder / "link", folder / "below" / ".."):
        again = try_create(api, sessionId="one", cwd=str(cwd), cols=100).json
        assert (again["runId"], again["adopted"], again["cols"]) == (first["runId"], True, 80)


def test_a_running_id_refuses_the_first_thing_that_differs(api, folder):
    try_create(api, sessionId="one")
    fields = {"sessionId": "one", "command": None, "purpose": action(), "cwd": str(folder.parent)}
    assert (
        refusal(try_create(api, **fields))[1] == "Terminal session belongs to a different working directory"
    )
    del fields["cwd"]
    assert refusal(try_create(api, **fields)) == (400, f"{RUNNING} purpose")
    del fields["purpose"]
    assert refusal(try_create(api, **fields)) == (400, f"{RUNNING} mode")
    assert refusal(try_create(api, "true", sessionId="one")) == (400, f"{RUNNING} command")


def test_an_action_is_compared_by_its_id_alone(api):
    first = try_create(api, sessionId="one", purpose=action()).json
    assert (
        try_create(api, "true", sessionId="one", purpose=action("build", "2")).json["runId"] == first["runId"]
    )
    assert refusal(try_create(api, sessionId="one", purpose=action("test"))) == (400, f"{RUNNING} purpose")


def test_a_running_action_is_adopted_with_its_own_ids(api, folder):
    first = try_create(api, sessionId="one", purpose=action()).json
    again = try_create(api, "touch second", sessionId="two", purpose=action("build", "second")).json
    assert again == {**first, "adopted": True}
    assert listed(api) == ["one"]
    assert not (folder / "second").exists()


def test_an_action_runs_once_in_each_folder(api, folder):
    try_create(api, purpose=action())
    assert not try_create(api, purpose=action(), cwd=str(folder.parent)).json["adopted"]
    assert not try_create(api, purpose=action("test")).json["adopted"]


def test_if_exists_fail_refuses_to_adopt(api):
    assert try_create(api, sessionId="one", purpose=action(), ifExists="fail").status == 200
    for key in ("one", "two"):
        reply = try_create(api, sessionId=key, purpose=action(), ifExists="fail")
        assert (reply.status, reply.json["code"], reply.json["sessionId"]) == (409, "ALREADY_RUNNING", "one")


@pytest.mark.parametrize(
    "change", [{"command": "true"}, {"env": {"A": "2"}}, {"timeout": 99}, {"tty": False}, {"shell": "sh"}]
)
def test_if_exists_same_adopts_only_an_identical_run(api, change):
    fields = {"command": IDLE, "purpose": action(), "env": {"A": "1"}, "ifExists": "same"}
    try_create(api, **fields)
    assert try_create(api, **fields, cols=120, baseEnv={"B": "1"}).json["adopted"]
    reply = try_create(api, **{**fields, **change})
    assert (reply.status, reply.json["code"]) == (409, "RUN_DIFFERS")


def test_a_new_run_takes_the_last_off_the_list_but_not_out_of_the_history(api, folder):
    elsewhere = api.command("true", purpose=action(), cwd=str(folder.parent))
    old = try_create(api, "echo old", purpose=action()).json
    api.wait(old["runId"])
    api.wait(elsewhere)
    new = api.command(IDLE, purpose=action())
    assert listed(api) == [elsewhere, new]
    assert events(api, old["runId"]) == ["created", "exited", "superseded"]
    assert api.output(old["runId"]) == "old\n"
    assert details(api, new)["previousRunId"] == old["runId"]


def test_failed_rerun_keeps_the_last_output(api):
    api.wait(api.command("echo old", sessionId="one", purpose=action()))
    for key in ("one", "two"):
        reply = try_create(api, sessionId=key, purpose=action(), env={"TOO_LONG": "x" * 3_000_000})
        assert refusal(reply) == (400, "Failed to spawn terminal")
    assert (listed(api), api.output("one")) == (["one"], "old\n")
    assert try_create(api, sessionId="two").status == 200


def test_an_exited_id_may_be_used_again_but_never_a_run_id(api, folder):
    old = try_create(api, "echo old", sessionId="one").json["runId"]
    api.wait("one")
    new = try_create(api, "echo new", sessionId="one", cwd=str(folder.parent)).json["runId"]
    api.wait("one")
    assert (api.output(old), api.output(new), api.output("one")) == ("old\n", "new\n", "new\n")
    assert refusal(try_create(api, sessionId=old)) == (400, "Invalid terminal session id")


def test_a_crowd_of_creates_starts_one_process(api, folder, later):
    calls = [
        later(try_create, api, f"echo x >> runs; echo ready; {IDLE}", purpose=action()) for _ in range(12)
    ]
    replies = [call.result().json for call in calls]
    api.wait(replies[0]["runId"], "ready")
    assert len({reply["runId"] for reply in replies}) == 1
    assert sum(not reply["adopted"] for reply in replies) == 1
    assert (folder / "runs").read_text() == "x\n"
