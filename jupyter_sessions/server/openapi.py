"""The OpenAPI document, made from the definitions that validate requests.

`python -m jupyter_sessions.server.openapi` prints it.
"""

from __future__ import annotations

import json
from typing import Any

from ..model.fields import schema_of
from ..model.version import RELEASE
from .routes import ROUTES
from .routes.table import Route

_ERROR = {
    "type": "object",
    "required": ["error", "code", "message"],
    "properties": {
        "error": {"type": "string", "description": "A fixed text."},
        "code": {"type": "string", "description": "A code for programs."},
        "message": {"type": "string", "description": "The cause and the fix."},
    },
}


def document() -> dict[str, Any]:
    paths: dict[str, dict[str, Any]] = {}
    for route in ROUTES:
        paths.setdefault(f"/api/terminal/{route.path}", {})[route.method.lower()] = _operation(route)
    return {
        "openapi": "3.1.0",
        "info": {"title": "jupyter-sessions", "version": RELEASE},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": {"Error": _ERROR},
            "securitySchemes": {"token": {"type": "apiKey", "in": "header", "name": "Authorization"}},
        },
    }


def _operation(route: Route) -> dict[str, Any]:
    schema = schema_of(route.request)
    error = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
    operation: dict[str, Any] = {
        "operationId": route.respond.__name__,
        "summary": route.respond.__doc__,
        "x-right": route.right,
        "parameters": [],
        "responses": {
            "200": {"description": "Done."},
            "default": {"description": "Refused.", "content": error},
        },
    }
    if "{id}" in route.path:
        operation["parameters"].append(
            {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}
        )
    if route.method == "POST":
        operation["requestBody"] = {"content": {"application/json": {"schema": schema}}}
    else:
        operation["parameters"] += [
            {"name": name, "in": "query", "required": name in schema["required"], "schema": field}
            for name, field in schema["properties"].items()
        ]
    return operation


if __name__ == "__main__":
    print(json.dumps(document(), indent=1))
