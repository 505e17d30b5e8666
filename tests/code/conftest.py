from tests.queues.conftest import api, cli, folder, here, shared_host, shared_sandbox  # noqa: F401
