from tests.cli.conftest import api, cli, folder, sandbox, shared_host, shared_sandbox, standalone

__all__ = ["api", "cli", "folder", "sandbox", "shared_host", "shared_sandbox", "standalone"]
