"""Real Chromium on a real JupyterLab or Notebook, for the tests and the benchmark."""

import contextlib
import json
import secrets
import shutil

import nbformat
from playwright.sync_api import expect, sync_playwright

from tests.support.hosts import Server
from tests.support.waiting import DEADLINE, eventually, need

MIME = "application/vnd.jupyter-sessions.view+json"
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
NO_GPU = ["--disable-gpu", "--disable-3d-apis"]  # WebGL in software costs the stock panel seconds.

# Keeps the page's sockets to the host where a test can count them, deafen them and cut them.
TAP = """
window.tap = {sockets: [], deaf: false, cut: false};
window.WebSocket = class extends WebSocket {
  constructor(url, ...rest) {
    super(url, ...rest);
    if (url.includes('/api/terminal/ws')) {
      tap.sockets.push(this);
      this.addEventListener('message', event => tap.deaf && event.stopImmediatePropagation());
      if (tap.cut) this.close();
    }
  }
};
"""

# Listing the exporters keeps the server busy for seconds after each load of a page. See `stop_server`.
NO_EXPORTERS = """
const realFetch = window.fetch.bind(window);
window.fetch = async (request, ...rest) =>
  request.url?.includes('/api/nbconvert') ? new Response('{}') : realFetch(request, ...rest);
"""

# The one in sight. The shell's `currentWidget` follows the focus, some time after a command has moved it.
NOTEBOOK = "window.notebook = () => [...jupyterapp.shell.widgets('main')].find(w => w.context && w.isVisible)"


@contextlib.contextmanager
def chromium():
    path = shutil.which("chromium-headless-shell") or need("chromium")  # The first takes less CPU.
    expect.set_options(timeout=DEADLINE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET + NO_GPU)
        try:
            yield browser
        finally:
            browser.close()


def start_server(sandbox, *args, app="jupyterlab", base_url="/"):
    """A server whose pages expose their application, and that asks the internet for nothing."""
    set_up(sandbox, "@jupyterlab/apputils-extension:notification", fetchNews="false", checkForUpdates=False)
    options = [
        "--LabApp.expose_app_in_browser=True",
        "--JupyterNotebookApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--LanguageServerManager.autodetect=False",
    ]
    return Server(sandbox, *options, *args, app=app, base_url=base_url).start()


def set_up(sandbox, plugin, **settings):
    """Write the user's settings of a JupyterLab plugin."""
    package, name = plugin.split(":")
    file = sandbox.config / "lab/user-settings" / package / f"{name}.jupyterlab-settings"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(settings))


def saved_cell(run_id, html="<pre>as it was saved</pre>", **fields):
    """A cell as the kernel would have left it."""
    view = {"version": 1, "runId": run_id, "name": "job", "readOnly": False, "finished": False, "maxRows": 12}
    data = {"text/plain": "as plain text", "text/html": html, MIME: view | fields}
    return nbformat.v4.new_code_cell("pass", outputs=[nbformat.v4.new_output("display_data", data)])


class Lab:
    """One browser, with its own cookies and storage, on one page."""

    def __init__(self, browser, server, **options):
        self.server, self.api = server, server.api
        self.context = browser.new_context(**{"viewport": {"width": 1280, "height": 900}, **options})
        self.context.set_default_timeout(DEADLINE * 1000)
        self.context.add_init_script(TAP + NO_EXPORTERS + NOTEBOOK)
        self.page = self.context.new_page()
        self.errors = []  # What our own code threw.
        self.page.on("pageerror", self._on_error)

    def _on_error(self, error):
        if "/jupyter-sessions/" in (error.stack or ""):
            self.errors.append(error.stack)

    def visit(self, path="lab"):
        self.page.goto(f"{self.server.url}{path}?token={self.server.token}")
        return self._restored()

    def reload(self):
        self.page.reload()
        return self._restored()

    def stop_server(self):
        """jupyter_server never exits if its loop ends during a request that is on one of AnyIO's threads."""
        self.page.route("**/*", lambda route: route.abort())
        self.api.get("/api/contents")  # Any that had begun has had its turn.
        self.server.stop()
        self.page.unroute("**/*")

    def _restored(self):
        self.page.wait_for_function("window.jupyterapp")
        self.page.evaluate("jupyterapp.restored.then(() => null)")
        # JupyterLab's dialog for a lost server comes at a random moment, and takes the keys being typed.
        self.page.evaluate("void (jupyterapp.serviceManager.connectionFailure.emit = () => {})")
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)
        return self

    def command(self, name, /, **args):
        self.page.evaluate(
            "([name, args]) => jupyterapp.commands.execute(name, args).then(() => null)", [name, args]
        )

    def write_notebook(self, *cells, trusted=True, path=None):
        """A cell is its source, or a `saved_cell`. The server signs a notebook of trusted cells."""
        path = path or f"{secrets.token_hex(4)}.ipynb"
        cells = [nbformat.v4.new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
        for cell in cells:
            cell.metadata["trusted"] = trusted
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        content = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
        body = json.dumps({"type": "notebook", "content": content}).encode()
        assert self.api.request("PUT", f"/api/contents/{path}", body).status < 300
        return path

    def open(self, path, kernel=False):
        preference = {"shouldStart": kernel, "canStart": kernel}
        self.command("docmanager:open", path=path, kernelPreference=preference)
        self.page.wait_for_function(
            "path => notebook()?.context.path == path && notebook().context.isReady", arg=path
        )
        if kernel:
            self.wait_for_kernel()
        return path

    def wait_for_kernel(self):
        self.page.wait_for_function("notebook()?.sessionContext.kernelDisplayStatus == 'idle'")

    def save(self):
        self.page.evaluate("notebook().context.save()")

    def scroll_to(self, top):
        self.page.evaluate("top => notebook().content.outerNode.scrollTo({top})", top)

    def workspace(self):
        return self.api.request("GET", "/lab/api/workspaces/default").text

    def close_tabs(self):
        self.page.evaluate("""() => {
          const tabs = [...jupyterapp.shell.widgets('main')];
          tabs.filter(tab => !tab.id.startsWith('launcher')).forEach(tab => tab.dispose());
        }""")

    def cell(self, index=0):
        return Cell(self, self.page.locator(".jp-NotebookPanel:not(.lm-mod-hidden) .jp-Cell").nth(index))

    def start(self, command, name="job", **fields):
        """Start a run from outside the browser, and return its run id."""
        fields = {"cwd": self.api.cwd, "command": command, "name": name, **fields}
        return self.api.post("actions/run", **fields)["runId"]

    def show(self, command, **view):
        """Start a run, and open a notebook that was saved while it ran."""
        run_id = self.start(command)
        self.open(self.write_notebook(saved_cell(run_id, **view)))
        return run_id, self.cell()

    def end_all(self):
        for session in reversed(self.api.get("sessions")["sessions"]):
            self.api.request("POST", "force-kill", {"sessionId": session["runId"]})

    def tidy(self):
        """Leave no run and no action for the next test. Which one that is depends on the workers' pace."""
        self.end_all()
        for name in ("jupyter-sessions.toml", "Makefile", "package.json"):
            for path in self.server.sandbox.project.rglob(name):
                path.unlink()


class Cell:
    def __init__(self, lab, node):
        self.page, self.node = lab.page, node
        self.output = node.locator(".jp-Sessions-output")
        self.saved = node.locator(".jp-Sessions-saved")
        self.terminal = node.locator(".jp-mod-live .jp-Sessions-terminal")
        self.screen = self.terminal.locator(".xterm-rows")
        self.state = self.output.get_by_role("status")
        self.prompt = node.locator(".jp-InputPrompt")

    def button(self, name):
        return self.output.get_by_role("button", name=name)

    def run(self):
        self.node.locator(".cm-content").click()
        self.page.keyboard.press("Control+Enter")
        return self

    def shows(self, text):
        expect(self.screen).to_contain_text(text)

    def type(self, text):
        self.terminal.click()
        self.page.keyboard.type(text)

    def follow_link(self, text, x):
        """Click `x` pixels into that text. xterm.js looks for a link only as the pointer moves."""

        def is_on_link():
            self.page.mouse.move(0, 0)
            with contextlib.suppress(AssertionError):
                self.screen.get_by_text(text).hover(position={"x": x, "y": 5}, force=True)
                expect(self.terminal.locator(".xterm-cursor-pointer")).to_have_count(1, timeout=3000)
                return True

        eventually(is_on_link, "the link")
        self.page.mouse.down()
        self.page.mouse.up()

    @property
    def height(self):
        return self.output.bounding_box()["height"]
