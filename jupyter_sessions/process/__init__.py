"""The names under which a host of the first release starts its helpers.

That host may still be running after an upgrade has replaced its files.
"""

from ..holder import leader, matcher
from ..holder import main as holder

__all__ = ["holder", "leader", "matcher"]
