import pytest

import jupyter_sessions as js
from tests.support.fixtures import patch_holders, threaded

__all__ = ["threaded"]


@pytest.mark.parametrize(("after", "says"), [(5, "out-of-memory killer"), (4, "kill -9")])
def test_the_out_of_memory_killer_is_named_only_if_it_struck(threaded, monkeypatch, after, says):
    patch_holders(monkeypatch, f"loop.oom_kills = iter([4, {after}]).__next__")
    threaded()
    with pytest.raises(js.SessionFailed, match=says):
        js.run(command="kill -9 $$", quiet=True)
