"""The package's top-level functions, which are the methods of a default Client."""

from .client import Client

_client = Client()

run = _client.run
start = _client.start
shell = _client.shell
get = _client.get
list_sessions = _client.list_sessions
runs = _client.runs
list_actions = _client.list_actions
wait_all = _client.wait_all
submit = _client.submit
sweep = _client.sweep
get_sweep = _client.get_sweep
queue = _client.queue
retry = _client.retry
