"""A folder that crosses a link in pieces."""

import json
import os
import random
import stat

import pytest

from jupyter_sessions.host.backends.ssh import pieces

NAMES = ["a", "a b", "a.b", "-rf", "é\n", "..x", os.fsdecode(b"\xff"), "$(x)", "b"]


def contents(folder):
    found = {}
    for above, folders, names in os.walk(folder):
        for whole in (os.path.join(above, name) for name in folders + names):
            about = os.lstat(whole)
            if stat.S_ISREG(about.st_mode):
                with open(whole, "rb") as file:
                    value = file.read(), about.st_mode & 0o100, about.st_mtime_ns
            else:
                value = os.path.islink(whole) and os.readlink(whole)
            found[os.path.relpath(whole, folder)] = value
    return found


def copy(source, into, most):
    into.mkdir()
    place, token = pieces.START, os.urandom(8).hex()
    while place:
        got = pieces.read(str(source), place, most, token)
        data = got.pop("data")
        assert len(data) <= most + 20  # A link is never cut.
        got = json.loads(json.dumps(got))
        pieces.write(str(into), got["pieces"], data)
        place = got["next"]


def fill(folder, chance, depth=0):
    folder.mkdir()
    for path in (folder / name for name in chance.sample(NAMES, chance.randrange(6))):
        kind = chance.randrange(4)
        if kind == 0 and depth < 3:
            fill(path, chance, depth + 1)
        elif kind == 1:
            path.symlink_to(chance.choice(["..", "../../outside", "a"]))
        else:
            path.write_bytes(chance.randbytes(chance.choice([0, 1, 16, 32, 100])))
            path.chmod(chance.choice([0o444, 0o755]))


@pytest.mark.parametrize("seed", range(30))
def test_any_folder_arrives_as_it_is(tmp_path, seed):
    chance = random.Random(seed)
    fill(tmp_path / "there", chance)
    copy(tmp_path / "there", tmp_path / "here", chance.choice([1, 16, 1000]))
    assert contents(tmp_path / "here") == contents(tmp_path / "there")
    assert sorted(os.listdir(tmp_path)) == ["here", "there"]


def test_a_pipe_is_left_out_and_an_absolute_link_leads_into_the_copy(tmp_path):
    (there := tmp_path / "there").mkdir()
    os.mkfifo(there / "pipe")
    (there / "last").symlink_to(there / "epoch-3")
    copy(there, tmp_path / "here", 100)
    assert contents(tmp_path / "here") == {"last": "epoch-3"}


def test_a_link_by_the_folders_real_path_leads_into_the_copy(tmp_path):
    (real := tmp_path / "scratch").mkdir()
    (real / "last").symlink_to(real / "epoch-3")
    (tmp_path / "there").symlink_to(real)
    copy(tmp_path / "there", tmp_path / "here", 100)
    assert contents(tmp_path / "here") == {"last": "epoch-3"}


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize(
    "path", [["..", "kept"], ["../kept"], ["up", "kept"], ["up", "new"], ["link"], [], [".."], ["a\0"]]
)
def test_no_piece_is_written_outside(tmp_path, path, start):
    (tmp_path / "kept").write_text("mine")
    (here := tmp_path / "here").mkdir()
    (here / "up").symlink_to("..")
    (here / "link").symlink_to("../kept")
    piece = {"path": path, "mode": stat.S_IFREG, "at": 0, "from": start, "size": 1}
    with pytest.raises(OSError):
        pieces.write(str(here), [piece], b"x")
    assert (sorted(os.listdir(tmp_path)), (tmp_path / "kept").read_text()) == (["here", "kept"], "mine")
