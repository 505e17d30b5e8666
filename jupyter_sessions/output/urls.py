"""The addresses at which a run says that it serves."""

from __future__ import annotations

import re
from urllib.parse import urlsplit, urlunsplit

_URL = re.compile(r"""https?://[^\s<>"'`\x00-\x1f]{1,2000}(?=[\s<>"'`])""")
_ANY_ADDRESS = {"0.0.0.0", "::"}
LOCAL_NAMES = {"localhost", "127.0.0.1", "::1", *_ANY_ADDRESS}


def find_urls(text: str) -> list[str]:
    """Find the URLs that name this machine or have a port. Others are links to docs and downloads."""
    urls = []
    for found in _URL.findall(text):
        try:
            parts = urlsplit(found.rstrip(".,;:!?)}"))
            port = parts.port
        except ValueError:
            continue
        if parts.hostname in _ANY_ADDRESS:  # Browsers refuse to open it.
            parts = parts._replace(netloc=f"localhost:{port}" if port else "localhost")
        if (port or parts.hostname in LOCAL_NAMES) and parts.username is None:
            urls.append(urlunsplit(parts))
    return urls


def through_proxy(url: str, base_url: str) -> str:
    """The path at which jupyter-server-proxy serves a URL on this machine."""
    parts = urlsplit(url)
    if parts.hostname not in LOCAL_NAMES or parts.scheme != "http":
        return url
    path = f"{base_url}proxy/{parts.port or 80}{parts.path or '/'}"
    return urlunsplit(("", "", path, parts.query, parts.fragment))
