"""The tests start hundreds of Pythons, and at its usual pace the collector takes a sixth of each start."""

import gc

gc.set_threshold(100_000)
