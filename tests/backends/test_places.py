import os

import pytest

from jupyter_sessions.store.paths import default_paths
from tests.support.api import Api
from tests.support.steps import output_of, try_create


@pytest.mark.parametrize("backend", ["holder", "terminado"])
def test_a_store_works_under_a_path_too_long_for_a_socket(threaded, inside, monkeypatch, backend):
    monkeypatch.setenv("JUPYTER_SESSIONS_DIR", str(inside.root / ("it's long é " * 12).strip()))
    threaded(backend=backend)
    (inside.root / "short").symlink_to(default_paths().local)
    api = Api(inside.root / "short/host.sock", inside.project)
    assert output_of(api, "echo ran") == "ran\n"
    assert api.post(f"{api.shell()}/exec", command="echo turn")["output"] == "turn\n"


def test_the_socket_is_in_the_same_short_place_whatever_the_temporary_folders(inside, monkeypatch):
    monkeypatch.delenv("JUPYTER_SESSIONS_DIR")
    place = default_paths()
    for name in ("TMPDIR", "XDG_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(inside.home))
    assert default_paths() == place and len(str(place.socket)) < 80
    assert place.data == inside.root / "data/sessions" / os.uname().nodename.partition(".")[0] / "0"


def test_a_shell_that_is_not_installed_is_an_error_and_never_another_shell(threaded, inside, monkeypatch):
    api = threaded().api
    (inside.home / "sh").symlink_to("/bin/sh")
    monkeypatch.setenv("PATH", str(inside.home))
    monkeypatch.setenv("SHELL", "/no/such/tcsh")
    assert [shell["id"] for shell in api.get("shells")] == ["auto", "sh"]
    reply = try_create(api, shell="zsh")
    assert (reply.status, reply.json["code"]) == (400, "SHELL_NOT_FOUND") and "auto, sh" in reply.json[
        "message"
    ]
    assert output_of(api, "echo $0") == f"{inside.home}/sh\n"
