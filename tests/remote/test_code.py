"""A target runs the code that is here, or says that it does not."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import jupyter_sessions as js
from tests.remote.daemons import Slurm
from tests.support.hosts import ForkedStandalone
from tests.support.waiting import eventually

FILES = {
    ".gitignore": "data/\nout*\njupyter-sessions.toml\n",
    "train.py": "import helper\nprint('says', helper.WORD)\n",
    "helper.py": "WORD = 'one'\n",
    "config.yaml": "rate: 1\n",
}
TRAIN = f"{sys.executable} -B train.py"


@pytest.fixture(scope="module")
def slurm(far):
    return Slurm(far)


@pytest.fixture(scope="module")
def host(module_sandbox):
    return ForkedStandalone(module_sandbox).start()


@pytest.fixture
def ends(host, module_sandbox, far, sshd, monkeypatch, request):
    """A repository here, and a plain copy of it there."""
    module_sandbox.enter(monkeypatch)
    name = request.node.name.replace("[", "-").rstrip("]")
    here, there = module_sandbox.root / name, far.home / f"the {name}"
    for folder in (here, there):
        (folder / "data").mkdir(parents=True)
        for path, text in FILES.items():
            (folder / path).write_text(text)
    via = json.dumps(["env", f"JUPYTER_SESSIONS_DIR={module_sandbox.root / 'box'}"])
    (here / "jupyter-sessions.toml").write_text(f"""
        {sshd.target("gpu", more=f'cwd = "~/{there.name}"')}
        [targets.box]
        via = {via}
        python = "{sys.executable}"
        cwd = "{there}"
        [targets.scratch]
        slurm = []
        cwd = "{there}"
        [actions.train]
        command = "{TRAIN}"
        on = "gpu"
    """)
    git = "git init -q . && git add . && git -c user.name=a -c user.email=a@b.c commit -qm first"
    subprocess.run(git, shell=True, cwd=here, check=True)
    monkeypatch.chdir(here)
    return here, there


def run(command=TRAIN, on="gpu", **options):
    return js.run(command=command, on=on, quiet=True, **options)


def sweep(command, **options):
    return js.sweep(command=command, over={"n": [1, 2, 3]}, on="gpu", quiet=True, **options)


def until_held(host, batch, *files):
    def held():
        return host.api.get(f"sessions/{batch.run_id}")["sweep"]["held"]

    eventually(lambda: held() == list(files), f"it to be held by {files}")


@pytest.mark.parametrize("on", ["gpu", pytest.param("box", marks=pytest.mark.sample)])
def test_other_code_is_refused_by_name_and_force_runs_it(ends, on):
    here, there = ends
    same = run(on=on).info()
    assert (same["code"], same["python"]) == (run(on=None).info()["code"], sys.executable)
    (here / "helper.py").write_text("WORD = 'two'\n")
    (there / "config.yaml").unlink()
    with pytest.raises(js.SessionError, match=r"differs in config.yaml \(missing there\), helper.py\."):
        run(on=on)
    (there / "config.yaml").write_text(FILES["config.yaml"])
    forced = run(on=on, force=True)
    assert (forced.output(), forced.info()["code"]) == ("says one\n", same["code"])


def test_what_is_queued_is_refused_as_it_is_submitted(ends):
    (ends[1] / "helper.py").write_text("WORD = 'old'\n")
    for submit in (lambda: js.submit("train"), lambda: sweep(TRAIN)):
        with pytest.raises(js.SessionError, match=r"differs in helper\.py"):
            submit()
    assert js.runs().rows() == []


@pytest.mark.parametrize("snapshot", [False, True])
def test_code_that_only_the_target_has_is_refused(ends, snapshot):
    (ends[0] / "helper.py").unlink()
    with pytest.raises(js.SessionError, match=r"differs in helper\.py"):
        run(snapshot=snapshot)


def test_a_snapshot_lacks_what_was_deleted_here_and_is_tracked_there(ends):
    there = ends[1]
    for path in ("plugins/old.py", "gone/deep/old.py", "old.yaml"):
        (there / path).parent.mkdir(parents=True, exist_ok=True)
        (there / path).touch()
    subprocess.run("git init -q . && git add .", shell=True, cwd=there, check=True)
    (there / "plugins/data.csv").touch()
    found = run("find -L plugins gone old.yaml 2>/dev/null; true", snapshot=True).output()
    assert found.split() == ["plugins", "plugins/data.csv"]


def test_a_snapshot_has_data_that_only_the_targets_git_still_tracks(ends):
    for folder, word in zip(ends, ("ours", "theirs"), strict=True):
        (folder / "data/rows.csv").write_text(word)
    subprocess.run("git init -q . && git add --force .", shell=True, cwd=ends[1], check=True)
    assert run("cat data/*", snapshot=True).output().strip() == "theirs"


def test_a_program_among_the_sources_that_only_the_target_has_is_refused(ends):
    (ends[1] / "plugin.sh").write_text("echo old")
    with pytest.raises(js.SessionError, match=r"differs in plugin\.sh \(only there\)"):
        run("cat p*", sources="p*")


@pytest.mark.parametrize("name", ["found.sh", "found"])
def test_a_program_among_the_sources_is_compared_and_sent(ends, name):
    for folder, word in zip(ends, ("new", "old"), strict=True):
        (folder / name).write_text(f"#!/bin/sh\necho {word}")
        (folder / "found.csv").write_text(f"echo {word} data")
    with pytest.raises(js.SessionError, match=rf"differs in {name}\. "):
        run("cat f*", sources="found*")
    assert "echo new" in (output := run("cat f*", sources="found*", snapshot=True).output())
    assert "echo old data" in output


def test_a_run_says_that_an_untracked_setting_differs_there(ends, capsys):
    for folder, text in zip(ends, "21", strict=True):
        (folder / "new.json").write_text(text)
    run("cat new.json")
    assert "It has the target's new.json, which differs from yours." in capsys.readouterr().err


def test_a_job_says_that_an_untracked_setting_changed_there_during_its_sweep(ends):
    for folder in ends:
        (folder / "new.json").write_text("1")
    rows = sweep("cat new.json; [ $n != 2 ] || echo 2 > new.json").rows()
    assert ["after the sweep's first job started" in row["notes"] for row in rows] == [False, False, True]


def test_a_need_may_bring_the_target_up_to_date(ends):
    here, there = ends
    (here / "helper.py").write_text("WORD = 'two'\n")
    with open(here / "jupyter-sessions.toml", "a") as file:
        file.write(f"""needs = "push"\n[actions.push]\ncommand = "cp helper.py '{there}'"\n""")
    assert js.submit("train").wait().output() == "says two\n"


def test_a_snapshot_is_sent_and_linked_to_the_targets_data(ends, host):
    here, there = ends
    (here / "helper.py").write_text("WORD = 'two'\n")
    (there / "data" / "set").write_text("theirs")
    done = run(f"{TRAIN}; cat data/set > {{dir}}/seen; echo $PYTHONPATH", snapshot=True)
    copy = there / Path(done.info()["snapshot"]).relative_to(here)
    assert done.output() == f"says two\n{copy}\n"
    assert Path(done.info()["dir"], "seen").read_text() == "theirs"
    assert {path: (there / path).read_text() for path in FILES} == FILES
    assert done.info()["code"] == run(on=None).info()["code"]
    with pytest.raises(js.SessionError, match=r"helper\.py"):
        run(f"{sys.executable} '{there}/train.py'", snapshot=True)


@pytest.mark.parametrize("end", [0, 1])
def test_an_edit_at_either_end_holds_a_sweep(ends, host, gate, end):
    gate.path.unlink(missing_ok=True)
    batch = sweep(f"{TRAIN}; sleep 0.1; touch out-{{n}}; {gate.wait}", wait=False)
    eventually((ends[1] / "out-1").exists)
    (ends[end] / "helper.py").write_text("WORD = 'two'\n")
    gate.open()
    until_held(host, batch, "helper.py" + " on gpu" * end)
    if end == 0:
        batch.resume()
        until_held(host, batch, "helper.py on gpu")
    assert not (ends[1] / "out-2").exists()
    shutil.copy(ends[0] / "helper.py", ends[1])
    until_held(host, batch)
    first, second, third = batch.wait().rows()
    assert second["code"] == third["code"] and (first["code"] == second["code"]) == bool(end)
    assert first["notes"] == "helper.py changed there while it ran." * end


def test_a_sweep_in_a_snapshot_minds_no_edit(ends, gate):
    batch = sweep(f"{gate.wait}; {TRAIN} > {{dir}}/said", snapshot=True, jobs=3, wait=False)
    for folder in ends:
        (folder / "helper.py").write_text("WORD = 'two'\n")
    gate.open()
    assert [Path(row["dir"], "said").read_text() for row in batch.wait().rows()] == ["says one\n"] * 3


@pytest.mark.parametrize("snapshot", [False, True])
def test_reuse_goes_by_the_targets_files(ends, snapshot):
    here, there = ends
    (there / "data" / "set").write_text("1")

    def again():
        command, generates = f"{TRAIN}; cp data/set {{dir}}/m; cp data/set out", ["{dir}/m", "out"]
        return run(command, name="fit", sources=["data/*"], generates=generates, snapshot=snapshot)

    def replace_helper(_):
        for folder in ends:
            (folder / "helper.py").write_text("WORD = 'two'\n")

    last = again()
    for change in [
        lambda _: (there / "data" / "set").write_text("2"),
        lambda info: Path(info["dir"], "m").unlink(),
        lambda info: Path(info["cwd"], "out").unlink(),
        replace_helper,
    ]:
        assert again().run_id == last.run_id
        change(last.info())
        before, last = last, again()
        assert last.run_id != before.run_id
    assert not (here / "out").exists()


def test_a_sweep_reuses_its_jobs_on_a_target(ends):
    for n in "123":
        (ends[1] / "data" / n).write_text(n)
    options = {"sources": ["data/{n}"], "generates": ["{dir}/m"], "name": "fits"}
    sweep("cp data/{n} {dir}/m", **options)
    (ends[1] / "data" / "2").write_text("new")
    rows = sweep("cp data/{n} {dir}/m", **options).rows()
    found = [(row["reused"], Path(row["dir"], "m").read_text()) for row in rows]
    assert found == [(True, "1"), (False, "new"), (True, "3")]


def test_a_python_sweeps_arguments_are_sent_once(ends, far):
    store = far.sessions

    def inode(n):
        (call,) = (path for path in store.glob("**/inputs/*") if path.name[-20:] != "0" * 20)
        return call.stat().st_ino, call.stat().st_nlink > 1

    batch = js.sweep(inode, over={"n": [1, 2, 3]}, jobs=2, on="gpu", quiet=True)
    ((_, is_linked),) = {job.result() for job in batch.sessions}
    assert is_linked
    eventually(lambda: not list(store.glob("**/inputs/*")))


def test_a_slurm_target_in_another_folder_is_treated_alike(ends, slurm, monkeypatch):
    here, there = ends
    for name, value in slurm.env.items():
        monkeypatch.setenv(name, value)
    options = {"on": "scratch", "name": "fit", "generates": ["out"]}
    first = run(f"{TRAIN} | tee out > {{dir}}/said", **options)
    assert Path(first.info()["dir"], "said").read_text() == (there / "out").read_text() == "says one\n"
    assert run(f"{TRAIN} | tee out > {{dir}}/said", **options).run_id == first.run_id
    (here / "helper.py").write_text("WORD = 'two'\n")
    with pytest.raises(js.SessionError, match=r"differs in helper\.py"):
        run(on="scratch")
    assert run(on="scratch", snapshot=True).output() == "says two\n"


def test_an_ignored_script_that_changed_there_is_not_reused(ends):
    script = ends[1] / "out.sh"
    (ends[1] / ".gitignore").write_text("out*")
    subprocess.run(["git", "init", "-q"], cwd=ends[1], check=True)
    script.write_text("echo 1")
    assert run("sh out.sh", once=True).run_id == run("sh out.sh", once=True).run_id
    script.write_text("echo 2")
    assert run("sh out.sh", once=True).output() == "2\n"


@pytest.mark.parametrize("snapshot", [False, True])
def test_an_older_script_in_place_of_an_ignored_one_there_is_not_reused(ends, snapshot):
    (ends[1] / ".gitignore").write_text("out*")
    subprocess.run(["git", "init", "-q"], cwd=ends[1], check=True)
    for name in ("out.sh", "out2.sh"):
        (ends[1] / name).write_text(f"echo {name}")
    first, second = (run("sh out.sh", once=True, snapshot=snapshot) for _ in range(2))
    assert first.run_id == second.run_id
    (ends[1] / "out2.sh").rename(ends[1] / "out.sh")
    assert run("sh out.sh", once=True, snapshot=snapshot).output() == "out2.sh\n"


def test_a_job_takes_an_edit_that_came_while_its_link_was_down(ends, sshd):
    run()
    with sshd.down():
        job = js.submit("train")
        eventually(lambda: (job.remote or {}).get("state") == "disconnected")
        for folder in ends:
            (folder / "helper.py").write_text("WORD = 'two'\n")
    assert job.wait().output() == "says two\n"


def test_a_job_whose_host_dies_before_it_is_sent_still_runs(inside, sshd):
    """The far interpreter takes its time, so the host is killed while it waits for the comparison."""
    slow, asked, go = (inside.root / name for name in ("python", "asked", "go"))
    slow.write_text(
        f'#!/bin/sh\ntouch {asked}; until [ -e {go} ]; do sleep 0.02; done; exec {sys.executable} "$@"'
    )
    slow.chmod(0o755)
    inside.write("jupyter-sessions.toml", sshd.target("gpu", python=slow))
    own = ForkedStandalone(inside).start()
    job = js.submit(command="echo ran", on="gpu", force=True)
    eventually(asked.exists)
    own.kill()
    go.touch()
    assert job.wait().output() == "ran\n"
