"""The two ends of a connection to a target, without ssh."""

import asyncio
import contextlib

import pytest

from jupyter_sessions.host.backends.ssh.command import Command
from jupyter_sessions.host.backends.ssh.connection import Connection
from jupyter_sessions.host.backends.ssh.diagnosis import Unreachable
from jupyter_sessions.relay.local_host import LocalHost
from jupyter_sessions.store.paths import StorePaths, default_paths
from jupyter_sessions.wire import frames
from tests.support.waiting import DEADLINE


@pytest.mark.parametrize("steps", range(5))
def test_a_connection_with_a_stop_to_deliver_closes_at_any_step_of_a_retry(tmp_path, steps):
    async def close_while_it_retries():
        connection = Connection(Command("box", ("false",), "python3", str(tmp_path)), {}, tmp_path)
        connection.release("run", "machine")
        with pytest.raises(Unreachable):
            await connection.call("GET host")
        connection.try_now()
        for _ in range(steps):
            await asyncio.sleep(0)
        async with asyncio.timeout(DEADLINE):
            await connection.close()
        assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(close_while_it_retries())


def test_a_relay_with_a_private_tmp_can_follow_runs(inside, standalone, tmp_path):
    async def first_frame():
        host = LocalHost(StorePaths(default_paths().data, tmp_path / "0"))
        with contextlib.closing(await host.websocket()) as view:
            return frames.decode(await view.read_message())

    assert asyncio.run(first_frame())["t"] == "hello"
