"""Jobs here write to a ledger, so that a test checks what ran, and not what the host says has run."""

from tests.support.waiting import eventually

GATE = "until [ -e go ]; do sleep 0.02; done"


def define(sandbox, actions):
    sandbox.write("jupyter-sessions.toml", f"[actions]\n{actions}")


def ledger(sandbox):
    file = sandbox.project / "ledger"
    return file.read_text().split() if file.exists() else []


def in_phase(api, name, phase):
    """The run of that name, once one is in that phase."""

    def find():
        runs = api.get("sessions", name=name)["sessions"]
        return next((run for run in runs if run["phase"] == phase), None)

    return eventually(find, f"{name} to be {phase}")
