import pytest

from tests.support.steps import action, details, listed, output_of, refusal, try_create

COMMAND = {"mode": "command", "command": "true"}


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        *(({"cwd": cwd}, "cwd is required") for cwd in (None, "", "  ")),
        *(({"cwd": cwd}, "Invalid working directory") for cwd in (7, [], "a\0b", "\ud800", "x" * 5000)),
        *(
            ({"sessionId": key}, "Invalid terminal session id")
            for key in ("", "a b", "../x", "é", "x\n", "x" * 129, 7, "create", "ws", "sessions", "force-kill")
        ),
        ({"mode": "batch"}, "Invalid terminal mode"),
        ({"tty": False}, "Invalid terminal mode"),
        ({"stdin": False}, "Invalid terminal mode"),
        *(({"mode": "command", "command": c}, "Terminal command is required") for c in (None, "", " \n", 7)),
        ({"command": "ls"}, "Interactive terminal create does not accept a command"),
        ({**COMMAND, "command": "x" * 65_537}, "Terminal command exceeds the input limit"),
        ({**COMMAND, "command": "a\0b"}, "Invalid terminal command"),
        *(({"purpose": purpose}, "Invalid terminal purpose") for purpose in ("x", {}, {"type": "x"}, [])),
        *(({"purpose": action(a)}, "Terminal project action id is required") for a in (None, " ", "x" * 129)),
        *(({"purpose": action("a", e)}, "Terminal execution id is required") for e in (None, "", "x" * 129)),
        *(({"cols": cols}, "Invalid terminal dimensions") for cols in (0, 1001, 1.5, "80", True)),
        *(({"rows": rows}, "Invalid terminal dimensions") for rows in (0, 501)),
        ({"shell": "no-such-shell"}, "Invalid terminal shell"),
        ({"shell": "/bin/sh"}, "Invalid terminal shell"),
        *(({"env": env}, "Invalid env") for env in ({"A=B": "c"}, {"": "c"}, {"A": 1}, {"A": "\0"}, [])),
        ({"timeout": -1}, "Invalid timeout"),
        ({"grace": "long"}, "Invalid grace"),
        ({"lifetime": "forever"}, "Invalid lifetime"),
        ({"ifExists": "replace"}, "Invalid ifExists"),
        ({"ready": {"regex": "("}}, "Invalid regex"),
        ({**COMMAND, "command": "echo \ud800"}, "Failed to spawn terminal"),
        ({"env": {"A": "\ud800"}}, "Failed to spawn terminal"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_bad_field_is_refused_with_its_own_text(api, fields, error):
    assert refusal(api.request("POST", "create", {"cwd": api.cwd, **fields})) == (400, error)
    assert listed(api) == []


@pytest.mark.parametrize("body", [b"{", b"[]", b"null", b"\xff", b'{"cols": NaN}', b"[" * 100_000])
def test_a_body_that_is_not_an_object_is_refused(api, body):
    assert refusal(api.request("POST", "create", body)) == (400, "Invalid JSON body")


def test_a_body_past_the_limit_is_refused(api):
    assert refusal(api.request("POST", "create", b" " * (7 * 2**20 + 1))) == (413, "Request is too large")


def test_only_a_folder_that_does_not_exist_is_called_missing(api, folder):
    (folder / "file").touch()
    missing, file = (try_create(api, cwd=str(folder / name)) for name in ("gone", "file"))
    assert refusal(missing) == refusal(file) == (400, "Invalid working directory")
    assert missing.json["code"] == "TERMINAL_CWD_MISSING" != file.json["code"]


def test_the_defaults(api):
    reply = api.post("create", cwd=api.cwd, notAField=1)
    expected = {"cols": 80, "rows": 24, "status": "running", "mode": "interactive", "adopted": False}
    assert reply.items() >= {**expected, "purpose": {"type": "terminal"}, "project": api.cwd}.items()
    assert reply["sessionId"] != reply["runId"]
    assert details(api, reply["runId"]).items() >= {"shell": "bash", "lifetime": "persistent"}.items()


def test_the_largest_values_are_taken(api):
    command = "stty size #".ljust(65_536, "x")
    fields = {"sessionId": "x" * 128, "cols": 1000, "rows": 500, "purpose": action("a" * 128, "e" * 128)}
    assert output_of(api, command, **fields) == "500 1000\n"


def test_a_run_is_named_after_its_action_unless_it_has_a_name(api, folder):
    assert try_create(api, purpose=action("build")).json["name"] == "build"
    named = try_create(api, purpose=action("test"), name="mine", project=str(folder.parent)).json
    assert (named["name"], named["project"]) == ("mine", str(folder.parent))


@pytest.mark.parametrize("cwd", ["site", "./site/../site", "~/site"])
def test_a_relative_folder_is_under_the_root(api, shared_host, cwd):
    (site := shared_host.sandbox.home / "site").mkdir(exist_ok=True)
    assert output_of(api, "pwd", cwd=cwd) == f"{site}\n"


def test_a_tilde_alone_is_the_home_folder(api, shared_host):
    assert output_of(api, "pwd", cwd="~") == f"{shared_host.sandbox.home}\n"
