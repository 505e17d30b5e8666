from tests.support.fixtures import api, folder, later, shared_host, shared_sandbox

__all__ = ["api", "folder", "later", "shared_host", "shared_sandbox"]
