from tests.support.fixtures import later, threaded

__all__ = ["later", "threaded"]
