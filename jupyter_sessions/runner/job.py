"""One Python job, in its own process. Every job pays for this module's imports."""

import ast
import contextlib
import gc
import linecache
import marshal
import os
import pickle
import sys
import traceback
import types
from typing import Any

import cloudpickle

from ..wire.variables import CALL_VARIABLE, VALUE_VARIABLE

CELL = "<cell>"
MAX_SHOWN_CHARS, MAX_COLUMNS, MAX_TEXT_CHARS = 5000, 64, 200

_header: dict[str, Any] = {}


def main() -> int:
    call_file, value_file = os.environ.pop(CALL_VARIABLE), os.environ.pop(VALUE_VARIABLE)
    sys.modules["__main__"], sys.argv = types.ModuleType("__main__"), [""]
    gc.freeze()  # Or the exit would spend milliseconds on what has been imported so far.
    try:
        function, args, kwargs = _load(call_file)
        value = function(*args, **kwargs)
        if _is_later_task():
            return 0
        _store(value_file, None, value)
    except BaseException as error:
        while (frames := error.__traceback__) and frames.tb_frame.f_globals is globals():
            error.__traceback__ = frames.tb_next
        print(text := "".join(traceback.format_exception(error)), end="", file=sys.stderr)
        with contextlib.suppress(Exception):  # The log has the traceback of one that cannot be pickled.
            if not _is_later_task():
                _store(value_file, text, error)
        return 1
    if _header["parameters"]:
        _print_columns(value, kwargs)
    elif function is run_cell and value is not None:
        with contextlib.suppress(Exception):
            print(repr(value)[:MAX_SHOWN_CHARS])
    return 0


def _is_later_task() -> bool:
    """Of a Slurm job's several tasks, only the first has a result. A local job may inherit any number."""
    return bool(_header.get("isOnTarget")) and os.environ.get("SLURM_PROCID", "0") != "0"


def _load(path: str) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    with open(path, "rb") as file:
        file.seek(-8, os.SEEK_END)
        file.seek(int.from_bytes(file.read()))
        _header.update(pickle.load(file))
        # A snapshot's folders stay first, and another machine's Python keeps its own library.
        theirs = [os.path.abspath(each) for each in _header["path"].get(sys.executable, _header["own"])]
        first = [each for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each not in theirs]
        sys.path[:] = dict.fromkeys(filter(None, [*first, *theirs, *sys.path]))
        linecache.cache.update({name: (0, None, lines, name) for name, lines in _header["files"].items()})
        file.seek(0)
        unpickler = pickle.Unpickler(file)
        *_, (function, args, kwargs, _), values = [unpickler.load() for _ in range(_header["pickles"])]
    given = {key: values[key][os.environ[variable]] for key, variable in _header["parameters"].items()}
    return function, args, {**kwargs, **given}


def aside(index: int) -> Any:
    """A code object or a class's id. They differ from kernel to kernel, so they are in the header."""
    return marshal.loads(_header["asides"][index])


def main_globals() -> dict[str, Any]:
    """The globals of the caller's functions, which a cell shares with them as it does in the notebook."""
    return vars(sys.modules["__main__"])


def run_cell(source: str, names: dict[str, Any], _modules: object, /, **parameters: Any) -> Any:
    """Run a cell's body, and return its last expression."""
    linecache.cache[CELL] = (0, None, source.splitlines(keepends=True), CELL)
    (namespace := main_globals()).update(names, **parameters)
    body = ast.parse(source).body
    last = body[-1].value if body and isinstance(body[-1], ast.Expr) else None
    exec(compile(ast.Module(body[:-1] if last else body, []), CELL, "exec"), namespace)
    return last and eval(compile(ast.Expression(last), CELL, "eval"), namespace)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """By default an exception's own `__init__` is given its message, which it may not take."""
        kind: Any = type(value)
        if kind.__reduce__ is BaseException.__reduce__ and isinstance(kind.__init__, types.FunctionType):
            return kind.__new__, (kind, *value.args), vars(value)
        return super().reducer_override(value)


def _store(path: str, failure: str | None, value: object) -> None:
    """The file is whole or absent, even after a power cut."""
    draft = f"{path}.{os.urandom(4).hex()}.new"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        try:
            pickle.dump(failure, file)
            _Pickler(file).dump(value)
            file.flush()
            os.fsync(file.fileno())
        except Exception as error:
            os.unlink(draft)
            message = f"The job's result, a {type(value).__name__}, could not be stored: {error}"
            raise pickle.PicklingError(message) from None
    os.replace(draft, path)


def _print_columns(value: object, parameters: dict[str, Any]) -> None:
    """Print the numbers and texts of a sweep's result, for the host, which unpickles nothing."""
    import json

    given = value if isinstance(value, dict) else {} if isinstance(value, str) else {"value": value}
    columns = [
        (f"returned_{key}" if key in _header["columns"] else str(key)[:64], plain)
        for key, each in given.items()
        if (plain := _plain(each)) is not None and plain != _plain(parameters.get(key))
    ]
    print("\nReturned", json.dumps(dict(columns[:MAX_COLUMNS])), file=sys.__stdout__)


def _plain(value: Any) -> object:
    value = value.item() if getattr(value, "shape", None) == () and hasattr(value, "item") else value
    if isinstance(value, str):
        return value if len(value) <= MAX_TEXT_CHARS else f"{value[:MAX_TEXT_CHARS]}…"
    return value if isinstance(value, int | float) else None
