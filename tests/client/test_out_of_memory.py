import pytest

import jupyter_sessions as js
from tests.support.fixtures import threaded

__all__ = ["threaded"]


@pytest.mark.parametrize(("after", "says"), [(5, "out-of-memory killer"), (4, "kill -9")])
def test_the_out_of_memory_killer_is_named_only_if_it_struck(threaded, monkeypatch, after, says):
    counts = iter([4, after])
    monkeypatch.setattr("jupyter_sessions.holder.loop.oom_kills", lambda: next(counts))
    threaded(backend="terminado")  # Its holder loop is in this process.
    with pytest.raises(js.SessionFailed, match=says):
        js.run(command="kill -9 $$", quiet=True)
