"""The shell, process and npm tasks of .vscode/tasks.json. VS Code is not here to run them, so we do."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from ...wire.service import Ready
from .. import values
from ..action import Definition
from ..files import Broken
from ..folder import Document, Folder
from ..formats import Table, parse_jsonc
from . import npm
from .vscode_variables import Variables, reads_environment

READY_SECONDS = 600  # VS Code sets no limit, and a first build may be slow.

_THIS_PLATFORM = "osx" if sys.platform == "darwin" else "linux"
_QUOTED = re.compile(r"""\\.|'[^']*+'|"[^"]*+\"""")


def read(folder: Folder) -> Iterator[Definition]:
    document = folder.open(".vscode/tasks.json", parse=parse_jsonc)
    if document is None:
        return
    tasks: dict[str, Table] = {}
    shared: Table = {}
    with document.reporting():
        settings = _merged({}, document.data)
        shared = {key: settings[key] for key in ("type", "command", "args", "options") if key in settings}
        for section in (document.data, values.table_at(document.data, _THIS_PLATFORM)):
            for item in values.items(section.get("tasks", []), "tasks"):
                with document.reporting("tasks"):
                    task = values.table(item, "An entry of tasks")
                    tasks[_label(task)] = task
    for label, task in tasks.items():
        if not document.accepts_name(label):
            continue
        action = Definition(label, "", "vscode", folder.path, values.one_line(task.get("detail")))
        try:
            task = _merged(shared, task)
            needs = values.one_or_many(task.get("dependsOn", []))
            action = replace(
                _with_command(action, task, folder),
                needs=tuple(_need(need, tasks, folder) for need in needs),
                needs_in_order=task.get("dependsOrder") == "sequence",
                background=task.get("isBackground") is True,
            )
            if action.background:
                action = replace(action, ready=_ready(task, document, label))
        except values.BadValue as broken:
            action = replace(action, problem=str(document.blame(broken, label)))
        except Broken as broken:  # The file is right; it is only we who cannot run the task.
            action = replace(action, problem=broken.message)
        yield replace(action, hidden=task.get("hide") is True)


def _merged(shared: Table, task: Table) -> Table:
    """Layer the file's settings, then the task, then the task's section for this platform."""
    layers = (shared, task, values.table_at(task, _THIS_PLATFORM))
    own = task | layers[2]
    options = {key: value for each in layers for key, value in values.table_at(each, "options").items()}
    env = {key: value for each in layers for key, value in values.table_at(each, "options", "env").items()}
    if "command" in own or "dependsOn" in own:
        shared = {key: value for key, value in shared.items() if key not in ("command", "args")}
    args = [*values.items(shared.get("args", []), "args"), *values.items(own.get("args", []), "args")]
    return {**shared, **own, "args": args, "options": {**options, "env": env}}


def _label(task: Table) -> str:
    match task:
        case {"label": label} | {"taskName": label}:
            return values.filled(label, "label").strip()
        case {"type": "npm", "script": str(script), "path": str(path)} if path.strip("/"):
            return f"npm: {script} - {path.strip('/')}"
        case {"type": str(kind)} if name := task.get("script") or task.get("task") or task.get("command"):
            return f"{kind}: {values.one_line(name)}"
    raise values.BadValue("label", 'A task has no "label".')


def _need(need: object, tasks: dict[str, Table], folder: Folder) -> str:
    label = _label(need) if isinstance(need, dict) else values.filled(need, "dependsOn").strip()
    if label not in tasks and label.startswith("npm: "):  # VS Code finds these in package.json by itself.
        script, _, path = label.removeprefix("npm: ").partition(" - ")
        return f"{folder.prefix}{path}/npm:{script}" if path else f"{folder.prefix}npm:{script}"
    return f"{folder.prefix}vscode:{label}"


def _ready(task: Table, document: Document, label: str) -> Ready | None:
    """A readiness test from the `endsPattern` of a task's problem matcher, which VS Code waits for."""
    patterns = []
    for matcher in values.one_or_many(task.get("problemMatcher")):
        match matcher:
            case {"background": {"endsPattern": str(ends) | {"regexp": str(ends)}}} | {
                "watching": {"endsPattern": str(ends) | {"regexp": str(ends)}}
            }:
                patterns.append(re.sub(r"\(\?<\w+>", "(", ends))  # JavaScript's way to name a group.
            case "$tsc-watch" | {"base": "$tsc-watch"}:
                patterns.append(r"Watching for file changes\.")
    try:
        regex = "|".join(filter(None, patterns))
        return Ready(regex=values.regex(regex, "endsPattern"), timeout=READY_SECONDS) if regex else None
    except Broken as broken:
        document.blame(Broken(f"{broken.message} Nothing waits for it.", document.line_of(label)), label)
        return None


def _with_command(action: Definition, task: Table, folder: Folder) -> Definition:
    variables = Variables(folder.path)
    options = task["options"]
    cwd = values.text(options.get("cwd", ""), "cwd")
    place = folder.path / variables.plain(cwd)
    action = action if reads_environment(cwd) else replace(action, cwd=place)
    kind = values.text(task.get("type", "process"), "type")
    if kind == "npm":
        action = _npm_task(action, task, folder)
    elif kind not in ("shell", "process"):
        raise Broken(f"Tasks of type {values.quoted(kind)} need their VS Code extension.")
    elif "command" not in task:
        if task.get("dependsOn"):
            return action
        if "windows" in task:
            raise Broken("It has no command for this platform.")
        raise values.BadValue("command", 'It has neither "command" nor "dependsOn".')
    else:
        command = task["command"].strip() if isinstance(task["command"], str) else task["command"]
        words = [command, *task["args"]]
        values.filled(_string(words[0]), "command")
        if kind == "shell":
            action = _in_shell(action, words, values.table_at(options, "shell"), variables)
        else:
            action = replace(action, command=" ".join(variables.word(_string(word)) for word in words))
    if reads_environment(cwd):
        action = replace(action, adapt=partial(_with_run_cwd, cwd, action))
    return _with_env(action, values.variables(options["env"], "env"), variables)


def _with_run_cwd(cwd: str, listed: Definition, action: Definition, env: Mapping[str, str]) -> Definition:
    folder = listed.cwd / Variables(listed.cwd).plain(cwd, env)
    return replace(action, cwd=folder if action.cwd == listed.cwd else action.cwd, adapt=listed.adapt)


def _npm_task(action: Definition, task: Table, folder: Folder) -> Definition:
    script = values.filled(task.get("script"), "script")
    path = values.text(task.get("path", ""), "path").strip("/")
    package = Folder(folder.path / path, folder) if path else folder
    manager = npm.package_manager(package)
    run = npm.script_action(manager, script, package.path if path else action.cwd)
    if script == "install":  # VS Code's name for the command, whether or not there is such a script.
        run = replace(run, command=f"{manager} install", before_args="")
    return replace(run, id=action.id, source=action.source, description=action.description)


def _string(word: object) -> str:
    value = word.get("value") if isinstance(word, dict) else word
    if isinstance(value, list):
        return " ".join(values.texts(value, "command"))
    return values.text(value, "command or args")


def _shell_line(words: list[object], variables: Variables) -> str:
    """Build a shell line. A lone command is shell code; with arguments, words with spaces are quoted."""
    if len(words) == 1 and not isinstance(words[0], dict):
        return variables.script(_string(words[0]), splits=True)
    line = []
    for word in words:
        text = _string(word)
        needs_quotes = not text or " " in _QUOTED.sub("", text)
        match word.get("quoting", "strong") if isinstance(word, dict) else needs_quotes and "strong":
            case "strong":
                line.append(variables.word(text))
            case "weak":
                line.append(variables.script(f'"{text}"'))
            case "escape":
                line.append(variables.script(text.replace(" ", "\\ ")))
            case _:
                line.append(variables.script(text))
    return " ".join(line)


def _in_shell(action: Definition, words: list[object], shell: Table, variables: Variables) -> Definition:
    line = _shell_line(words, variables)
    executable = values.text(shell.get("executable", "bash"), "executable")
    args = list(values.texts(shell.get("args", []), "args"))
    if os.path.basename(executable) in ("bash", "sh") and "${" not in executable and args in ([], ["-c"]):
        return replace(action, command=line)
    if not any(re.fullmatch(r"-[a-z]*c|-command", arg, re.IGNORECASE) for arg in args):
        args.append("-c")
    command = " ".join([*map(variables.word, [executable, *args]), shlex.quote(line)])
    tool = None if reads_environment(executable) else variables.plain(executable)
    return replace(action, command=command, tool=tool, why_no_args="runs in a shell of its own")


def _with_env(action: Definition, env: dict[str, str], variables: Variables) -> Definition:
    # `${env:PATH}` means the caller's PATH, which only the run's shell knows.
    late = {name for name, value in env.items() if reads_environment(value) and name.isidentifier()}
    return replace(
        action,
        env={name: variables.plain(value) for name, value in env.items() if name not in late},
        late_env={name: variables.word(value) for name, value in env.items() if name in late},
        tool=None if "PATH" in late else action.tool,
    )
