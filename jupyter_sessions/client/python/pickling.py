"""Pickling a call so that equal calls have one digest in any kernel, and unpickling what came of it."""

import builtins
import contextlib
import functools
import hashlib
import inspect
import linecache
import marshal
import pickle
import re
import sys
import tempfile
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import IO, Any
from weakref import WeakSet

import cloudpickle

from ...runner import job
from ...wire.data import VALUE
from ...wire.errors import SessionError
from ...wire.limits import DATA_BLOCK_BYTES
from .. import data
from ..errors import UsageError
from ..run import Run

_CACHED: Any = type(functools.cache(abs))
_sent_classes = WeakSet[type]()


class _Reduced(dict[str, Any]):
    """Stands for what a call in the job gives. It is a dict since it may stand for a function's globals."""

    def __init__(self, *call: object) -> None:
        self._call = call

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call[0], self._call[1:]


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: IO[bytes]) -> None:
        def write(block: Any) -> None:
            digest.update(raw := pickle.PickleBuffer(block).raw())
            file.write(raw)

        super().__init__(SimpleNamespace(write=write))
        self._file, self.hash = file, (digest := hashlib.sha256())
        self.globals_ref[id(vars(sys.modules["__main__"]))] = _Reduced(job.main_globals)
        self.asides: list[bytes] = []
        self.sources: dict[str, None] = {}  # Of each function that is sent whole.
        self.files: dict[str, list[str]] = {}  # The lines of each cell or file that has one.
        self.modules: set[str] = set()  # Those that the job will import.

    def add(self, name: str, value: object) -> int:
        """Pickle one more value, and return how many bytes it took."""
        before = self._file.tell()
        try:
            self.dump(value)
        except Exception as error:
            raise UsageError(f"{name} cannot be sent to a job: {error}") from None
        return self._file.tell() - before

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            self.hash.update(marshal.dumps(_without_place(value), 2))
            with contextlib.suppress(OSError, SyntaxError):  # Generated code has no source.
                self.sources[inspect.getsource(value)] = None
            self.files[value.co_filename] = linecache.getlines(value.co_filename)
            return self._set_aside(value).__reduce__()
        if isinstance(value, FunctionType) and getattr(value, "__wrapped__", None) is open:  # IPython's.
            return getattr, (builtins, "open")
        if type(value) is _CACHED and value.__module__ == "__main__":  # pickle would look it up by name.
            return functools.lru_cache if value.cache_info().maxsize else functools.cache, (
                value.__wrapped__,
            )
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented:
            _sent_classes.add(value)
            make, args, *rest = reduced  # cloudpickle gives the class a random id, to know it by.
            is_id = [isinstance(each, str) and re.fullmatch("[0-9a-f]{32}", each) for each in args]
            return make, tuple(self._set_aside(x) if is_id[at] else x for at, x in enumerate(args)), *rest
        self.modules.add(
            str(getattr(value, "__name__" if isinstance(value, ModuleType) else "__module__", ""))
        )
        return reduced

    def _set_aside(self, value: CodeType | str) -> _Reduced:
        self.asides.append(marshal.dumps(value))
        return _Reduced(job.aside, len(self.asides) - 1)


def _without_place(code: CodeType) -> CodeType:
    constants = tuple(_without_place(each) if isinstance(each, CodeType) else each for each in code.co_consts)
    return code.replace(co_filename="", co_firstlineno=1, co_linetable=b"", co_consts=constants)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """cloudpickle would overwrite the methods of our own class with copies that have stale globals."""
        found = super().find_class(module, name)
        if module.startswith("cloudpickle") and name == "_class_setstate":
            return lambda kind, state: kind if kind in _sent_classes else found(kind, state)
        return found


class JobTraceback(Exception):
    """The cause of a job's exception, whose text is its traceback in the job."""


def outcome_of(run: Run) -> tuple[bool, Any]:
    """Whether an ended job returned, and then its value, or else its exception."""
    with tempfile.SpooledTemporaryFile(DATA_BLOCK_BYTES) as file:
        while block := data.block_of(run, VALUE, file.tell())[0]:
            file.write(block)
        if not file.tell():
            raise SessionError(f'The result of "{run.name}" has been erased.')
        file.seek(0)
        failure, value = pickle.load(file), _Unpickler(file).load()
    if failure is not None:
        value.__cause__ = JobTraceback(f'in "{run.name}"\n{failure.rstrip()}')
    return failure is None, value
