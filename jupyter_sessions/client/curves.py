"""A sweep's curves as a DataFrame."""

from __future__ import annotations

import importlib
import io
import json
from typing import Any

from .run import Run
from .runs import need_pandas, own_values


def curves_of(run: Run, metric: str) -> Any:
    pandas, numpy = need_pandas("curves"), importlib.import_module("numpy")
    path = f"host/sweeps/{run.state['sweep']['id']}/curves"
    body = io.BytesIO(run.endpoint.fetch("GET", path, query={"metric": metric})[0])
    head = json.loads(body.readline())
    jobs, reasons = head["jobs"], numpy.array(head["reasons"], object)
    # A job with no values has one blank point, for its note.
    data = b"".join(body.read(9 * job["count"]) or bytes(9) for job in jobs)
    points = numpy.frombuffer(data, [("value", "<f8"), ("code", "u1")])
    owners = numpy.repeat(numpy.arange(len(jobs)), [job["count"] or 1 for job in jobs])
    notes = numpy.array([job["note"] for job in jobs], object)[owners]
    frame = pandas.DataFrame([own_values(job, head["typed"]) for job in jobs]).take(owners)
    taken = {metric, *frame.columns}
    step, why = (f"{each}_" if each in taken else each for each in ("step", "notes"))
    frame.insert(0, "name", numpy.array([job["name"] for job in jobs], object)[owners])
    frame.insert(1, step, frame.groupby(level=0).cumcount().to_numpy())
    frame.insert(2, metric, numpy.where((reasons == "")[points["code"]], points["value"], numpy.nan))
    frame[why] = numpy.where(notes == "", reasons[points["code"]], notes)
    return frame.reset_index(drop=True)
