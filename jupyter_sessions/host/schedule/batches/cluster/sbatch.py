"""Writing a batch's folder and giving it to sbatch, on the machine that reaches Slurm. Does blocking I/O."""

from __future__ import annotations

import base64
import functools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..... import runner
from .....holder.channel import Message
from .....store.disk import open_private, write_private
from .....store.paths import private_folder
from .....store.record import Record
from .....wire.create import CreateRequest
from .....wire.errors import ApiError, spawn_failed
from ....backends import environment
from ....backends.slurm import srun_options
from ....backends.slurm.backend import CLUSTER_VARIABLES, NO_SLURM, USER_VARIABLES, enclosing_job_variables
from ....backends.slurm.srun_wrapper import rows, tool_env
from .folder import BatchFolder, run_tool

USUAL_ARRAY = 1000
_TOOLS_VARIABLES = {"PATH", *CLUSTER_VARIABLES} - {
    "SLURM_JWT"
}  # They lead to the cluster, and are no secret.
_FULL = re.compile(r"MaxSubmitJob|GrpSubmitJob|sleeping and retrying|temporarily unavailable")
_IN_DOUBT = re.compile(r"timed out|Zero Bytes|Unable to contact|Communication|Connection re", re.IGNORECASE)
_ARRAY_LIMITS = re.compile(r"MaxArraySize\s*=\s*(\d+)|max_array_tasks=(\d+)")
_NOT_OURS = ("SBATCH_ARRAY_INX", "SBATCH_WAIT", "SLURM_ARRAY_TASK_ID", "SLURM_ARRAY_JOB_ID")


def tag_of(folder: BatchFolder) -> str:
    return f"jupyter-sessions:{folder.path.name}"


def on_this_machine(path: str) -> str:
    return str(Path.home() / os.path.expanduser(path))


def in_this_python(command: str) -> str:
    """The command of a Python job that came from another machine. Raises ApiError."""
    rest = command.partition(runner.ARGUMENTS)[2]
    if problem := runner.other_python(rest.partition(" ")[0]):
        raise spawn_failed(f'{problem} Set the target\'s "python"')
    return shlex.quote(sys.executable) + runner.ARGUMENTS + rest


def upload(home: Path, order: Message) -> Message:
    """Make a batch's folder, and store a block of its Python call, if it has one."""
    private_folder(home)
    if not order["offset"]:
        (home / order["key"]).mkdir(0o700)
    with open(home / order["key"] / "call", "ab", opener=open_private) as file:
        file.write(base64.b64decode(order["block"]))
    return {}


def submit(home: Path, order: Message) -> Message:
    """Submit as many of the first "tasks" as the site takes, and return their "job" and "size".

    "most" is the site's largest array. "isFull" says that it took fewer, for want of room in its queue.
    Raises ApiError if Slurm refuses them, and OSError if it is not known whether it has them.
    """
    folder, record = BatchFolder(home / order["key"]), _as_here(Record.from_wire(order["record"]))
    options, root = (record.target or {})["slurm"], folder_of(record, order["root"])
    env = _sbatch_env(record.request.with_env(order["env"], order["baseEnv"]))
    if shutil.which("sbatch", path=env.get("PATH", os.defpath)) is None:
        raise ApiError(400, "Failed to spawn terminal", "SLURM_MISSING", NO_SLURM.format("sbatch"))
    if srun_options.value_of(options, "--array", "a"):
        raise spawn_failed("Slurm's --array would run one job several times. Use `sweep`")
    if not os.path.isdir(root):
        raise spawn_failed(f'{root} is not a folder. Set the target\'s "cwd"')
    tools = tool_env(env, srun_options.cluster(options, env))
    most = _largest_array(**tools) if len(order["tasks"]) > 1 else USUAL_ARRAY
    size = len(tasks := order["tasks"][:most])
    own_envs = {index: task.pop("env") for index, task in enumerate(tasks, 1) if "env" in task}
    script = _script(folder, {"env": order["env"], "addresses": order["addresses"], "own": own_envs})
    write_private(folder.path / "tasks", "\n".join(map(json.dumps, tasks)))
    stored = {
        **{key: order[key] for key in ("code", "unsaved", "needs", "maxLogBytes")},
        "record": record.to_wire(),
        "root": root,
        "isArray": order["limit"] is not None,
        "hasSeveralTasks": srun_options.has_several_tasks(options, env),
        "tools": {name: tools[name] for name in _TOOLS_VARIABLES & tools.keys()},
    }
    job = None
    while size and not job:
        write_private(folder.path / "order.json", json.dumps({**stored, "size": size}))
        job = _sbatch(_argv(folder, order, options, size), script, env, root)
        size = size if job else size // 2
    return {"job": job, "size": size, "most": most, "isFull": size < len(tasks)}


def folder_of(record: Record, path: str) -> str:
    """Complete a path on a run's target, which may be relative or begin with ~."""
    return (
        on_this_machine(path)
        if record.is_far
        else os.path.join(record.request.root, os.path.expanduser(path))
    )


def _as_here(record: Record) -> Record:
    """A job from another machine has this one's Python."""
    request = record.request
    if record.is_far:
        command = in_this_python(request.command or "") if request.call_id else request.command
        request = replace(
            request, command=command, python_folder=os.path.dirname(sys.executable), limits=None
        )
    return replace(record, request=request)


def _sbatch_env(request: CreateRequest) -> dict[str, str]:
    env = environment.of_request(request)
    unset = {*enclosing_job_variables(env, request.env or {}), *_NOT_OURS}
    # sbatch has other names than srun for the user's defaults.
    defaults = {name.replace("SLURM", "SBATCH"): env[name] for name in USER_VARIABLES if name in env}
    return {name: value for name, value in (defaults | env).items() if name not in unset}


@functools.lru_cache(4)
def _largest_array(**tools: str) -> int:
    found = _ARRAY_LIMITS.findall("\n".join(run_tool(["scontrol", "show", "config"], tools)))
    return max(1, min((int(tasks or 0) or int(size) - 1 for size, tasks in found), default=USUAL_ARRAY))


def _argv(folder: BatchFolder, order: Message, options: Sequence[str], size: int) -> list[str]:
    is_array = order["limit"] is not None
    output = f"{str(folder.path).replace('%', '%%')}/{'%a' if is_array else 1}.out"
    comment = f"{srun_options.value_of(options, '--comment') or ''} {tag_of(folder)}".lstrip()
    ours = ["--parsable", f"--comment={comment}", f"--output={output}", f"--error={output}"]
    ours += ["--open-mode=truncate", *[f"--array=1-{size}%{order['limit']}"] * is_array]
    if order["after"]:  # The task itself looks at how those ended, since Slurm forgets it within minutes.
        theirs = srun_options.value_of(options, "--dependency", "d")
        ours.append(
            "--dependency=" + ",".join(filter(None, [theirs, ":".join(["afterany", *order["after"]])]))
        )
    return ["sbatch", f"--job-name={order['name']}", "--requeue", *options, *ours]  # The last one wins.


def _script(folder: BatchFolder, variables: Message) -> str:
    """The user's variables go here, and not to the shared disk. Slurm shows a script to its owner alone."""
    path = [os.path.abspath(os.path.join(__file__, "../../../../../..")), *filter(None, sys.path)]
    code = f"import sys; sys.path += {path!a}; from {__package__}.task import main; main(sys.argv[1])"
    command = shlex.join([sys.executable, "-I", "-S", "-X", "utf8", "-c", code, str(folder.path)])
    return f"#!/bin/sh\nexec {command} <<'END'\n{json.dumps(variables)}\nEND\n"


def _sbatch(argv: Sequence[str], script: str, env: Mapping[str, str], cwd: str) -> str | None:
    """Return the job's id, or None if the user or the site has too many jobs for it."""
    pipe, said = subprocess.PIPE, list[str]()
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd=cwd) as tool:
        assert tool.stdin and tool.stdout and tool.stderr
        try:
            with tool.stdin:
                tool.stdin.write(os.fsencode(script))
        except BrokenPipeError:  # It has refused an option.
            pass
        for line in tool.stderr:
            said += rows(line)
            if b"sleeping and retrying" in line:  # It would do so for minutes.
                tool.kill()
        if found := re.search(rb"^(\d+)(;.*)?$", tool.stdout.read(), re.MULTILINE):
            return found[1].decode()
    text = "; ".join(said[-3:]).rstrip(".")
    if _FULL.search(text):
        return None
    if _IN_DOUBT.search(text) or tool.returncode < 0:
        raise OSError(text or "sbatch was killed")
    _largest_array.cache_clear()  # The site may have lowered it.
    raise spawn_failed(f"Slurm refused it ({text})")
