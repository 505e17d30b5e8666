"""Several servers in one process, as in the test suites of other extensions."""

import logging

from jupyter_sessions.host.http import claim


def test_a_store_that_this_process_holds_is_passed_over_without_asking(inside, monkeypatch):
    asked, log = [], logging.getLogger("claim")
    monkeypatch.setattr(claim, "_refuses_hand_over", lambda paths: asked.append(paths) or True)

    def take():
        store = claim.claim(str(inside.project), 8888, log)
        inside.cleanup.callback(store.release)
        return store

    stores = [take() for _ in range(3)]
    assert [store.paths.number for store in stores] == [0, 1, 2] and asked == []
    stores[0].release()
    assert take().paths.number == 0
