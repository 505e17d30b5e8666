import asyncio
import gc
import weakref

import pytest

from tests.support.waiting import eventually


@pytest.mark.slow
def test_a_closed_socket_leaves_the_servers_memory(jupyter):
    server = jupyter(ServerApp={"tornado_settings": {"ws_ping_interval": 3_600_000}})
    # Behind a timer that is due sooner, a cancelled one stays in the loop's heap.
    server.call(lambda: asyncio.get_running_loop().call_later(1000, print))
    with server.api.socket():
        handler = weakref.ref(eventually(lambda: next(iter(server.host.clients), None)))

    def is_freed():
        server.call(gc.collect)
        return handler() is None

    eventually(is_freed)
