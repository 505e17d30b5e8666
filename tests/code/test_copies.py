"""What a target is sent of a snapshot."""

from jupyter_sessions.host.code import copies


def test_a_target_lacks_only_what_neither_its_project_nor_a_snapshot_has(tmp_path):
    ours, theirs, new = tmp_path / "ours", tmp_path / "theirs", "runs/b-00000000/project"
    for folder, files in {
        ours: {"same": "1", "lib/sent": "2", "edited": "3", "new": "4"},
        theirs: {"same": "1", "lib/sent": "0", "edited": "0"},
        theirs / "runs/a-00000000/project": {"lib/sent": "2"},
    }.items():
        (folder / "lib").mkdir(parents=True)
        for path, text in files.items():
            (folder / path).write_text(text)
    found = copies.answer("gather", str(theirs), snapshot=new, files=copies.listing(str(ours)))
    assert found["lacking"] == ["edited", "new"] and not (theirs / new).exists()
    got = copies.answer("read", str(ours), place=([], 0), most=100, token="a", only=found["lacking"])
    assert got["data"] == b"34"
    for is_last in (False, True, True):  # As after a dropped link.
        copies.answer(
            "add", str(theirs), snapshot=new, batch=got["pieces"], data=got["data"], is_last=is_last
        )
    assert copies.listing(str(theirs / new)) == copies.listing(str(ours))
    assert (theirs / "edited").read_text() == "0"
