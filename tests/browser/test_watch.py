"""A dev server under a watch, and JupyterLab's editor."""

import contextlib
import sys
import time
import urllib.request
from pathlib import Path

import pytest

from tests.support.waiting import eventually

SERVER = """
import http.server, os
page = open("app/page.txt", "rb").read()  # Only a restart shows an edit.
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(page)
http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
PACE_SECONDS = 3
# JupyterLab ignores Ctrl+S until the last save has its checkpoint, which may be after the restart.
NOTE_SAVES = """() => jupyterapp.commands.commandExecuted.connect((_, {id, result}) => {
  if (id === 'docmanager:save') window.lastSave = result;
})"""


def served(lab):
    for session in lab.api.get("sessions")["sessions"]:
        assert "Waiting" not in str(session["notices"])
        if session["readiness"] == "ready" and session["phase"] == "running":
            url = f"http://127.0.0.1:{session['port']}"
            with contextlib.suppress(OSError), urllib.request.urlopen(url) as reply:
                return reply.read().decode()
    return None


@pytest.mark.slow
@pytest.mark.timeout(300)
def test_a_dev_server_follows_twenty_evenly_spaced_saves(lab):
    (app := Path(lab.api.cwd) / "app").mkdir()
    (app / "serve.py").write_text(SERVER)
    (app / "page.txt").write_text("save 0")
    lab.start(f"{sys.executable} app/serve.py", name="web", watch=["app"], ready={"port": "auto"})
    eventually(lambda: served(lab) == "save 0")
    lab.open("app/page.txt")
    lab.page.locator(".jp-FileEditor .cm-content").click()
    lab.page.evaluate(NOTE_SAVES)
    began = time.monotonic()
    for count in range(1, 21):
        lab.page.keyboard.press("Control+a")
        lab.page.keyboard.type(f"save {count}")
        time.sleep(max(0, began + count * PACE_SECONDS - time.monotonic()))
        lab.page.keyboard.press("Control+s")
        lab.page.evaluate("lastSave")
        assert (app / "page.txt").read_text() == f"save {count}"
        eventually(lambda count=count: served(lab) == f"save {count}", f"save {count} to be served")
