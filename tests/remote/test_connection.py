"""A connection to a target that is down, which has a stop to deliver and so keeps trying."""

import asyncio

import pytest

from jupyter_sessions.host.backends.ssh.command import Command
from jupyter_sessions.host.backends.ssh.connection import Connection
from jupyter_sessions.host.backends.ssh.diagnosis import Unreachable
from tests.support.waiting import DEADLINE


@pytest.mark.parametrize("steps", range(5))
def test_it_closes_at_any_step_of_a_retry(tmp_path, steps):
    async def close_while_it_retries():
        connection = Connection(Command("box", ("false",), "python3", str(tmp_path)), {}, tmp_path)
        connection.release("run", "machine")
        with pytest.raises(Unreachable):
            await connection.call("stop")
        connection.try_now()
        for _ in range(steps):
            await asyncio.sleep(0)
        async with asyncio.timeout(DEADLINE):
            await connection.close()
        assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(close_while_it_retries())
