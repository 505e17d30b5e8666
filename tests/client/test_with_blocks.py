"""What a block, and a wait in it, count as their own."""

import asyncio

import jupyter_sessions as js
from jupyter_sessions import aio


def test_a_block_stops_only_a_run_that_its_call_started(inside, standalone):
    async def join():
        async with await aio.start(command="sleep 600", name="web", quiet=True) as joined:
            assert joined.adopted

    with js.start(command="sleep 600", name="web", quiet=True) as first:
        with js.start(command="sleep 600", name="web", quiet=True):
            asyncio.run(join())
        assert first.status == "running"
    assert first.end_reason == "stopped"
