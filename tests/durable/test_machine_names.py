"""Results are found under a changed machine name, and a store that is in use is left alone."""

import shutil

from jupyter_sessions.store import machines
from jupyter_sessions.store.paths import StorePaths
from jupyter_sessions.ui.cli.doctor_store import other_machines, sizes
from tests.compatibility.test_released import HERE
from tests.support.api import Api
from tests.support.hosts import ForkedStandalone
from tests.support.steps import IDLE, details
from tests.support.waiting import eventually


def paths_of(sandbox, name):
    return StorePaths(sandbox.root / "data/sessions" / name / "0", sandbox.sessions / name / "0")


def machine(sandbox, name):
    host, paths = ForkedStandalone(sandbox), paths_of(sandbox, name)
    host.argv[-2:], host.api = [str(paths.data), str(paths.local)], Api(paths.socket, sandbox.project)
    return host.start()


def ran(host, text):
    run = host.api.post("actions/run", cwd=host.api.cwd, command=f"echo {text}", name="job")["runId"]
    host.api.wait(run)
    return run


def knows(host, run):
    return host.api.request("GET", f"sessions/{run}").status == 200


def test_a_new_name_gets_every_result_but_only_once_their_host_has_gone(sandbox):
    first, second = machine(sandbox, "pod-1"), machine(sandbox, "pod-2")
    runs = {text: ran(host, text) for host, texts in ((first, "ab"), (second, "cd")) for text in texts}
    eventually(lambda: len(list(sandbox.root.glob("data/sessions/*/0/results.jsonl"))) == 2)
    first.kill()
    third = machine(sandbox, "pod-3")
    assert [text for text, run in runs.items() if knows(third, run)] == ["a", "b"]
    assert "those of pod-2," in other_machines(paths_of(sandbox, "pod-3"))
    second.stop()
    third.stop()
    last = machine(sandbox, "pod-4")
    assert [last.api.output(run) for run in runs.values()] == [f"{text}\n" for text in runs]
    assert last.api.get("host")["problems"] == [] and other_machines(paths_of(sandbox, "pod-4")) is None
    assert "saved code 2 bytes" in sizes(paths_of(sandbox, "pod-4"))


def test_a_job_with_no_host_keeps_its_store_where_it_is(sandbox):
    busy = machine(sandbox, "busy")
    run = details(busy.api, busy.api.command(IDLE))["runId"]
    busy.stop()
    assert not knows(machine(sandbox, "other"), run)
    assert details(busy.start().api, run)["status"] == "running"


def test_a_store_of_the_last_release_is_found_too(sandbox):
    shutil.copytree(HERE / "format-2", paths_of(sandbox, "old").data)
    api = machine(sandbox, "new").api
    assert len(api.get("host/sweeps/cffe82a4ab86acb9/rows")["rows"]) == 5


def test_the_server_of_a_network_home_leaves_its_clients_store_alone(sandbox):
    run = ran(client := machine(sandbox, "client"), "a")
    client.stop()
    (paths_of(sandbox, "client").data / machines.ACCESS).write_text(machines.access(*NODE))
    assert not knows(machine(sandbox, "server"), run) and knows(client.start(), run)


DISK, DOCKER = ("ext4", "rw", False), ("ext4", "rw", True)
NODE, POD = ("nfs4", "rw,local_lock=none", False), ("nfs4", "rw,local_lock=none", True)
NO_LOCKS, UNKNOWN = ("nfs4", "rw,nolock,local_lock=all", True), ("gpfs", "rw", True)


def test_a_store_is_taken_only_where_its_locks_can_be_believed():
    ways = {each: machines.access(*each) for each in (DISK, DOCKER, NODE, POD, NO_LOCKS, UNKNOWN)}
    taken = {
        (ours, theirs) for ours in ways for theirs in ways if machines.may_take(ways[ours], ways[theirs])
    }
    assert taken == {(DISK, DISK), (DISK, DOCKER), (DOCKER, DOCKER), (POD, POD)}


def test_a_releases_store_is_taken_only_from_a_disk_that_no_other_machine_has(tmp_path, monkeypatch):
    monkeypatch.setattr(machines, "_EXPORTS", exports := tmp_path / "etab")
    assert [machines.may_take(machines.access(*each), None) for each in (DISK, POD)] == [True, False]
    exports.write_text("/home\t*(rw)\n")
    assert not machines.may_take(machines.access(*DISK), None)
