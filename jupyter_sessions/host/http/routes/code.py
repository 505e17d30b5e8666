"""Routes for the code that a run saw."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from pathlib import Path

from ....store.record import Record
from ....wire import code as wire
from ....wire.errors import ApiError
from ....wire.fields import invalid
from ....wire.job_replies import CodeInfo
from ...code import folders
from ...code.seen import Seen
from ...code.versions import Versions
from ...folders import real_path
from ...reports import differences
from ...reports.info import code_info, info
from .table import Call, Routes

routes = Routes()


@routes.add("GET {id}/code")
async def get_code(call: Call[None]) -> CodeInfo:
    """The part of `info` that is about its code. It does not wait for git to confirm `dirty`."""
    versions, run = call.host.runtime.versions, call.session(unlisted=True)
    await versions.note_edits(run)
    return await asyncio.to_thread(code_info, versions.saved, run.record)


@routes.add("POST {id}/diff", wire.DiffRequest, cancellable=True)
async def diff(call: Call[wire.DiffRequest]) -> wire.Diff:
    """How a run differs from another, or from its project as that is now."""
    host, asked, first = call.host, call.request, call.session(unlisted=True)
    versions, old = host.runtime.versions, await info(host.runtime, host.sweeps, first)
    if asked.other:
        second = host.runtime.sessions.get(asked.other, unlisted=True)
        record, new = second.record, await info(host.runtime, host.sweeps, second)
    else:
        _refuse_without_code(first.record)
        request = replace(first.record.request, base_env=asked.base_env, python_folder=asked.python_folder)
        record = await asyncio.to_thread(versions.as_now, replace(first.record, request=request))
        code = await asyncio.to_thread(code_info, versions.saved, record)
        new = {**old, **code}

    def files() -> list[str]:
        try:
            return list(_seen(versions, first.record).diff(_seen(versions, record)))
        except ApiError as error:
            return [error.message]

    lines = [*differences.between(old, new), *await asyncio.to_thread(files)]
    return {"text": "".join(f"{line}\n" for line in lines)}


@routes.add("POST {id}/checkout", wire.CheckoutRequest)
async def checkout(call: Call[wire.CheckoutRequest]) -> wire.CheckedOut:
    """Write the project as a run saw it into a new folder."""
    runtime, record = call.host.runtime, call.session(unlisted=True).record
    await runtime.versions.until_noted(record)

    def write() -> wire.CheckedOut:
        seen, folder = _seen(runtime.versions, record), Path(real_path(runtime.root, call.request.folder))
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if any(folder.iterdir()):
                raise invalid("Invalid folder", f"{folder} is not empty. Name a new folder.")
            folders.ignore(record.request.root, str(folder))
            return {"folder": str(folder), "notes": seen.write(folder)}
        except OSError as error:
            message = f"{error.filename or folder} could not be written: {error.strerror}."
            raise ApiError(409, "File was not written", "WRITE_FAILED", message) from None

    return await asyncio.to_thread(write)


def _seen(versions: Versions, record: Record) -> Seen:
    _refuse_without_code(record)
    assert record.code
    return Seen(versions.saved, versions.project(record.request).root, record.code, record.commit)


def _refuse_without_code(record: Record) -> None:
    if record.code is None:
        message = f'No code of "{record.request.name}" is saved here: none was noted as it started.'
        raise ApiError(404, "Code not found", "CODE_NOT_FOUND", message)
