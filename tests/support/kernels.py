"""Real kernels, driven as a notebook's front end drives them."""

import json
import queue
import time
from dataclasses import dataclass, field

from jupyter_client import KernelManager

from .waiting import DEADLINE


@dataclass
class Cell:
    id: str
    outputs: list = field(default_factory=list)  # As a notebook would save them.
    reply: dict | None = None
    is_idle: bool = False
    messages: int = 0

    @property
    def ok(self):
        return self.reply["status"] == "ok"

    def bundles(self, kind):
        return [output["data"][kind] for output in self.outputs if kind in output.get("data", {})]

    @property
    def html(self):
        return "\n".join(self.bundles("text/html"))

    @property
    def error(self):
        return "\n".join(line for output in self.outputs for line in output.get("traceback", []))

    @property
    def shown(self):
        parts = (output.get("text") or output.get("data", {}).get("text/plain") for output in self.outputs)
        return "\n".join(filter(None, parts))

    @property
    def text(self):
        return f"{self.shown}\n{self.error}"

    @property
    def saved_bytes(self):
        return len(json.dumps(self.outputs))


class Kernel:
    def __init__(self, sandbox, *, attended=True, env=None, loads_extension=True):
        self.attended, self.cells, self.patience = attended, {}, DEADLINE
        self.manager = KernelManager(connection_file=str(sandbox.root / f"kernel-{id(self)}.json"))
        self.manager.start_kernel(env={**sandbox.env, **(env or {})}, cwd=str(sandbox.project))
        sandbox.cleanup.callback(self.close)
        self._loads_extension = loads_extension
        self._connect()

    def _connect(self):
        self.client = self.manager.client()
        self.client.start_channels(hb=False)
        self.client.wait_for_ready(DEADLINE)
        if self._loads_extension:
            self.run("%load_ext jupyter_sessions\nimport jupyter_sessions as js")

    def close(self):
        self.client.stop_channels()
        if self.manager.has_kernel:
            self.manager.shutdown_kernel(now=True)

    def restart(self):
        """With a new client: the old one would take the old kernel's last words as proof of a connection."""
        self.client.stop_channels()
        self.manager.restart_kernel()
        self._connect()

    def begin(self, code, *, attended=None, cell_id=None):
        allow_stdin = self.attended if attended is None else attended
        content = {"code": code, "silent": False, "allow_stdin": allow_stdin, "stop_on_error": False}
        message = self.client.session.msg("execute_request", content, metadata={"cellId": cell_id})
        self.client.shell_channel.send(message)
        cell = self.cells[message["msg_id"]] = Cell(message["msg_id"])
        return cell

    def finish(self, cell):
        self.until(lambda: cell.is_idle, "the cell to end")
        while cell.reply is None:
            message = self.client.get_shell_msg(timeout=DEADLINE)
            if answered := self.cells.get(message["parent_header"]["msg_id"]):
                answered.reply = message["content"]
        return cell

    def execute(self, code, **options):
        return self.finish(self.begin(code, **options))

    def run(self, code, **options):
        """Execute a cell that must succeed."""
        cell = self.execute(code, **options)
        assert cell.ok, cell.text
        return cell

    def value(self, expression):
        return json.loads(self.run(f"print(__import__('json').dumps({expression}))").shown)

    def complete(self, code):
        return self.client.complete(code, reply=True, timeout=DEADLINE)["content"]["matches"]

    def question(self):
        """The next request for the kernel's input box."""
        return self.client.get_stdin_msg(timeout=DEADLINE)["content"]

    def until(self, condition, what="the output"):
        deadline = time.monotonic() + self.patience
        while not condition():
            try:
                self._take(self.client.get_iopub_msg(timeout=max(0, deadline - time.monotonic())))
            except queue.Empty:
                texts = [cell.text[-2000:] for cell in self.cells.values()][-2:]
                raise AssertionError(f"Gave up waiting for {what}: {texts}") from None

    def _take(self, message):
        kind, content = message["msg_type"], message["content"]
        cell = self.cells.get(message["parent_header"].get("msg_id"))
        if cell is None:
            return
        cell.messages += 1
        if kind == "status":
            cell.is_idle = content["execution_state"] == "idle"
        elif kind == "update_display_data":
            for output in (output for each in self.cells.values() for output in each.outputs):
                if output.get("transient") == content["transient"]:
                    output["data"] = content["data"]
        elif kind == "stream" and cell.outputs and cell.outputs[-1].get("name") == content["name"]:
            cell.outputs[-1]["text"] += content["text"]  # A flush may come in the middle of a print.
        elif kind in ("stream", "display_data", "execute_result", "error"):
            cell.outputs.append(content)
