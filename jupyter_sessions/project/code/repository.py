"""What git knows of a project. Paths are relative to the project's root."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path

from .stamps import Stamps

GIT_SECONDS = 30
_SETTINGS = re.compile(r"(?:[^./][^/]*/)*[^/]*\.(?:ya?ml|toml)")


def git(
    folder: str | Path, *words: str, index: str | None = None, seconds: float | None = GIT_SECONDS
) -> str | None:
    """Git's output, or None if it fails or is not installed."""
    # Under a git hook, these would lead to the hook's repository.
    env = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")}
    try:
        done = subprocess.run(
            ["git", "-c", "core.fsmonitor=false", "--no-optional-locks", *words],
            cwd=folder,
            env=env | ({"GIT_INDEX_FILE": index} if index else {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(done.stdout)


class Repository:
    """The repository that holds `root`, if any, for as long as `stamps` are unchanged."""

    def __init__(self, root: str) -> None:
        self.root, self.stamps = root, Stamps()
        above = map(str, [Path(root), *Path(root).parents])
        self.top = next((each for each in above if os.path.lexists(f"{each}/.git")), None)
        self.stamps.of(f"{root}/.gitignore")
        folder = self.top and git(root, "rev-parse", "--absolute-git-dir")
        for name in ("index", "HEAD", "logs/HEAD", "info/exclude") if folder else ():
            self.stamps.of(os.path.join((folder or "").removesuffix("\n"), name))
        if not folder:
            self.stamps.of(f"{self.top or root}/.git")
        listed = git(root, "ls-files", "-z") if folder else None
        self.is_readable = listed is not None
        self.head = (
            (listed is not None and git(root, "rev-parse", "-q", "--verify", "HEAD")) or ""
        ).strip() or None
        self.tracked = frozenset((listed or "").split("\0")[:-1])
        self.settings = list(filter(_SETTINGS.fullmatch, self.tracked))

    def may_save(self, path: str) -> bool:
        """Whether a file is really in the project, and git surely does not ignore it."""
        real = Path(os.path.realpath(os.path.join(self.root, path)))
        if path.startswith("../") or not real.is_relative_to(self.root):
            return False
        if self.top is None or str(real.relative_to(self.root)) in self.tracked:
            return True
        # A repository of its own in an ignored folder knows nothing of that rule.
        if not self.is_readable or git(self.root, "check-ignore", str(real)):
            return False
        # From its own folder, since that may be in a submodule.
        name = f":(literal){real.name}"
        return bool(git(real.parent, "ls-files", "--cached", "--others", "--exclude-standard", name))

    def status(self) -> tuple[str | None, list[str]] | None:
        """The commit, and the tracked files that differ from it. This looks at every one of them."""
        options = "--porcelain=v2 -z --branch --no-ahead-behind --no-renames -uno"
        if not (self.top and (text := git(self.root, "status", *options.split(), "."))):
            return None
        lines = text.split("\0")
        head = next(line.split()[2] for line in lines if line.startswith("# branch.oid "))
        paths = (line.split(" ", 8 if line[0] == "1" else 10)[-1] for line in lines if line[:1] in ("1", "u"))
        changed = [os.path.relpath(os.path.join(self.top, path), self.root) for path in paths]
        return None if head == "(initial)" else head, changed
