import subprocess
from pathlib import Path


def git(folder, *words):
    named = ["-c", "user.name=t", "-c", "user.email=t@localhost"]
    return subprocess.check_output(["git", *named, *words], cwd=folder, text=True).strip()


def write(folder, files):
    for path, text in files.items():
        Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, path).write_bytes(text if isinstance(text, bytes) else text.encode())


def commit(folder, files):
    """Write and commit files, in a new repository if need be, and return the commit."""
    write(folder, files)
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "x", "--allow-empty")
    return git(folder, "rev-parse", "HEAD")
