"""The manual's pages and their examples."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = ["../README.md", *sorted(str(page.relative_to(DOCS)) for page in DOCS.rglob("*.md"))]


def examples(page):
    """Each fenced block, as its kind and its text."""
    blocks = re.findall(r"^```(.+?)\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)
    return [
        ("config" if text.startswith("# jupyter_server_config.py") else kind, text) for kind, text in blocks
    ]
