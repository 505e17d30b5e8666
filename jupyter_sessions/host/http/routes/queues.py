"""Routes for queues and their jobs."""

from __future__ import annotations

from dataclasses import replace

from ....wire import job_replies, job_requests, replies
from ...schedule import submitting
from .actions import planned
from .table import Call, Routes

routes = Routes()


@routes.add("POST actions/submit", job_requests.SubmitRequest)
async def submit(call: Call[job_requests.SubmitRequest]) -> replies.Planned:
    """Like `actions/run`, but put the job in a queue. Returns once the job is stored, or Slurm has it."""
    with call.host.using_input(call.request.upload_id):
        plan, differs = await call.host.submitting.submit(call.request)
    await call.host.handing.until_handed_over(plan.goal)
    return planned(call.host, plan, differs)


@routes.add("GET host/need", job_requests.NeedQuery)
async def need(call: Call[job_requests.NeedQuery]) -> job_replies.Need:
    """What a name in `after` means on this host. The user's other servers ask this."""
    return submitting.describe_need(call.host.runtime.sessions, call.request)


@routes.add("GET host/queues")
async def list_queues(call: Call[None]) -> job_replies.Queues:
    """Each queue's settings, and how many jobs it has."""
    return {"queues": call.host.pending.queues.to_wire()}


@routes.add("POST host/queues/{id}", job_requests.QueueRequest)
async def set_queue(call: Call[job_requests.QueueRequest]) -> job_replies.Queue:
    """Change a queue. `slots` or `gpus` creates one that does not exist."""
    pending = call.host.pending
    try:
        await pending.queues.set(call.id, call.request)
    finally:
        pending.wake()
        for session in list(call.host.runtime.sessions.pending):
            if session.record.job and session.record.job.queue == call.id:
                session.changed("state")  # Its `waitingFor` may have changed.
    if call.request.paused is not None:
        await call.host.handing.until_agreed(call.host.handing.waiting_in(call.id))
    return next(queue for queue in pending.queues.to_wire() if queue["name"] == call.id)


@routes.add("POST {id}/retry", job_requests.RetryRequest)
async def retry(call: Call[job_requests.RetryRequest]) -> job_replies.Retried:
    """Rerun a session that did not succeed, or a sweep's jobs that did not."""
    host, session, asked = call.host, call.session(unlisted=True), call.request
    record = session.record
    if key := record.sweep.id if record.sweep else record.job_of:
        sweep = host.sweeps.get(key)
        await host.handing.until_current(sweep.run)
        asked = replace(asked, numbers=asked.numbers or (record.job.number,)) if record.job else asked
        count = await host.sweep_starts.retry(sweep, asked)
        host.sweeps.tally(sweep)
        session = sweep.run
    else:
        again = await host.reruns.retry(session, asked)
        count, session = int(again is not None), again or session
    await host.handing.until_handed_over(session)
    await host.runtime.store.flush()
    return {"count": count, "session": host.summary(session)}
