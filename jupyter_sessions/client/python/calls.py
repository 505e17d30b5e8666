"""A function with its arguments, on its way to becoming an ordinary run."""

import ast
import dis
import io
import os
import pickle
import re
import shlex
import sys
import tempfile
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from numbers import Number
from types import CodeType, FunctionType
from typing import Any, cast

from ... import imports, runner
from ...wire.expand import word
from ...wire.grid import COLUMNS, variable_of
from ...wire.limits import DATA_BLOCK_BYTES, MAX_COMMAND_CHARS
from ...wire.variables import VALUE_VARIABLE
from .. import data
from ..errors import UsageError
from ..transport import Endpoint
from .pickling import Pickler

MAX_TEXT_CHARS = 1000  # A parameter that takes more is shown by a label.
_ROW = (*COLUMNS, "notes", "run_id", "started_at", "result", "commit", "code", "dir", "reused")
_LIBRARY = re.compile(r"/lib(64)?/python\d|/(site|dist)-packages|__editable__")


@dataclass
class Call:
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    names: Mapping[str, Any] | None = None  # A cell's. Its source is its first argument.
    values: dict[str, dict[str, Any]] = field(default_factory=dict)  # A sweep's, by key and then by text.
    marks: set[tuple[str, str]] = field(default_factory=set)  # What those texts leave unsaid, for reuse.

    def __call__(self) -> Any:
        return self.function(*self.args, **self.kwargs)

    @property
    def name(self) -> str:
        inner = getattr(self.function, "func", self.function)  # A `functools.partial` has no name.
        return re.sub(r"[^\w-]", "", getattr(inner, "__name__", type(inner).__name__))[:64] or "call"

    @staticmethod
    def literal(text: str) -> Any:
        """The value that a text spells in Python, such as 0.1, None or [2, 3], or else the text."""
        try:
            return ast.literal_eval(text) if len(text) <= MAX_TEXT_CHARS else text
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return text

    def add_value(self, key: str, value: Any) -> object:
        """Keep a value of a sweep, and return what stands for it. Its job finds it again by that text."""
        known, shown, text = self.values.setdefault(key, {}), value, word(value)
        is_said = type(read := self.literal(text)) is type(value) and repr(read) == repr(value)
        is_simple = (is_said or isinstance(value, str | Number | os.PathLike)) and text.isprintable()
        if not is_simple or len(text) > MAX_TEXT_CHARS or repr(known.get(text, value)) != repr(value):
            (pickler := Pickler(io.BytesIO())).add(f"A value of {key}", value)  # Two arrays may print alike.
            words = re.sub(r" at 0x\w+", "", str(getattr(value, "__name__", repr(value)))).split()
            shown = text = f"{' '.join(words)[:60]} #{pickler.hash.hexdigest()[:12]}"
        elif not is_said:
            self.marks.add((key, text if type(value) is str else type(value).__qualname__))
        known[text] = value
        return shown

    def send(self, endpoint: Endpoint, body: dict[str, Any]) -> dict[str, int]:
        """Upload the call, and make `body` a request to run it. Returns each name's size."""
        if endpoint.paths is None or body["watch"] or body.get("inputId") or body["expectedExit"]:
            raise UsageError("A Python job takes no watch, input, expected exit code or server's url.")
        named = {self.name: self.function, **{f"Argument {at}": x for at, x in enumerate(self.args, 1)}}
        parts = list(_parts({**named, **self.kwargs} if self.names is None else self.names, set()))
        folder, path = body["runIn"] or body["cwd"], list(map(os.path.abspath, sys.path))
        own = [each for each in path if not _LIBRARY.search(each)]
        # The relative form finds a project's folder in a snapshot, or on a target.
        forms = {each: [os.path.relpath(each, folder), each] for each in own}
        with tempfile.SpooledTemporaryFile(DATA_BLOCK_BYTES) as file:
            pickler = Pickler(file)  # Each part is pickled by itself, so that a refusal can name it.
            sizes = dict([(name, pickler.add(name, value)) for name, value in parts][::-1])
            pickler.add(self.name, (self.function, self.args, self.kwargs, sorted(self.marks)))
            digest, sources = pickler.hash.hexdigest()[:32], list(pickler.sources)
            pickler.add("over", self.values)  # Not in the digest, so that a sweep can be widened.
            header = {
                "pickles": len(parts) + 2,
                "isOnTarget": bool(body["on"]),
                "asides": pickler.asides,
                "files": pickler.files,
                "path": {sys.executable: [form for each in path for form in forms.get(each, [each])]},
                "own": [form for each in own for form in forms[each]],
                "parameters": {key: variable_of(key) for key in self.values},
                "columns": [*_ROW, *self.values, *(body.get("metrics") or ())],
            }
            file.write(pickle.dumps(header) + file.tell().to_bytes(8))
            file.seek(0)
            body["callId"] = data.upload(endpoint, cast(io.BytesIO, file))["inputId"]
        sources = sources if self.names is None else [self.args[0].strip("\n"), *sources]
        # A sweep's values have sources too. All their text would keep it from being widened.
        of_values = re.findall(r"\w+", " ".join(pickler.sources.keys() - sources))
        variables = [f"reads {name}" for name in sorted(body["baseEnv"].keys() & of_values)]
        modules = _own_modules(pickler.modules, [*sources, *pickler.sources])
        lines = [*(f"import {name}" for name in modules), *variables, *sources]
        body.update(command=_command(digest, lines, on_target=bool(body["on"])), script=False, shell=None)
        body["name"] = body["name"] or (self.name if self.names is None else None)
        if set(own) - {folder}:  # The host looks there for the project's modules.
            given = body["baseEnv"].get("PYTHONPATH", "").split(os.pathsep)
            body["baseEnv"]["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, [*given, *own])))
        return sizes


def _parts(named: Mapping[str, Any], seen: set[FunctionType]) -> Iterator[tuple[str, object]]:
    """The named values, with each function of a notebook's after the variables that it reads."""
    for name, each in named.items():
        is_new = isinstance(each, FunctionType) and each not in seen
        if is_new and (each.__module__ == "__main__" or "<" in each.__qualname__):
            seen.add(each)
            read = {key: each.__globals__[key] for key in _globals(each.__code__) if key in each.__globals__}
            for key, cell in zip(each.__code__.co_freevars, each.__closure__ or (), strict=True):
                read.update({key: cell.cell_contents} if cell != type(cell)() else {})
            yield from _parts(read, seen)
        yield name, each


def _globals(code: CodeType) -> list[str]:
    inner = [name for each in code.co_consts if isinstance(each, CodeType) for name in _globals(each)]
    return [each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"] + inner


def _own_modules(pickled: set[str], sources: list[str]) -> list[str]:
    """The modules that a job loads its call from, or imports, apart from libraries."""

    def may_be_own(name: str) -> bool:
        spec = PathFinder.find_spec(top := name.partition(".")[0])  # This imports nothing.
        is_library = top in sys.stdlib_module_names or (spec and _LIBRARY.search(spec.origin or ""))
        return bool(top) and not is_library

    files = {name: getattr(sys.modules.get(name), "__file__", None) for name in pickled}
    own = {name for name, file in files.items() if file and not _LIBRARY.search(file)}
    for text in sources:
        own.update(filter(may_be_own, imports.in_python(textwrap.dedent(text).encode(errors="replace"))))
    return sorted(name for name in own if not name.startswith(("__main__", "jupyter_sessions")))


def _command(digest: str, texts: list[str], *, on_target: bool) -> str:
    """The comments make its source and imports the run's code. `test` fails a job that left by `os._exit`."""
    program = f"{shlex.quote(sys.executable)}{runner.ARGUMENTS}{runner.PYTHON} {digest}"
    comments = (f"# {line}".rstrip() for text in texts for line in text.splitlines())
    has_value = (
        f'test -e "${VALUE_VARIABLE}"' + ' -o "${SLURM_PROCID:-0}" != 0' * on_target
    )  # See runner.job.
    return "\n".join([f"{program} && {has_value}", *comments])[: MAX_COMMAND_CHARS // 2]
