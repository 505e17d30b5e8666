"""Prints the OpenAPI document, made from the definitions that validate requests and type the replies.

`make api` writes it to openapi.json.
"""

from __future__ import annotations

import json
from typing import Any, get_type_hints

import msgspec

from jupyter_sessions.host.http.routes import ROUTES
from jupyter_sessions.host.http.routes.table import Download, Route
from jupyter_sessions.wire import replies
from jupyter_sessions.wire.fields import schema_of
from jupyter_sessions.wire.version import RELEASE

Schema = dict[str, Any]


def document() -> dict[str, Any]:
    kinds = [get_type_hints(route.respond)["return"] for route in ROUTES]
    typed = [replies.Error, *(kind for kind in kinds if kind is not Download)]
    schemas, components = msgspec.json.schema_components(typed, ref_template="#/components/schemas/{name}")
    contents = {
        kind: {"application/json": {"schema": schema}} for kind, schema in zip(typed, schemas, strict=True)
    }
    contents[Download] = {"text/plain": {}, "application/octet-stream": {}}
    paths: dict[str, dict[str, Any]] = {}
    for route, kind in zip(ROUTES, kinds, strict=True):
        operation = _operation(route, contents[kind], contents[replies.Error])
        paths.setdefault(f"/api/terminal/{route.path}", {})[route.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "jupyter-sessions", "version": RELEASE},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "apiKey", "in": "header", "name": "Authorization"}},
        },
    }


def _operation(route: Route, reply: Schema, error: Schema) -> dict[str, Any]:
    schema = schema_of(route.request)
    operation: dict[str, Any] = {
        "operationId": route.respond.__name__,
        "summary": route.respond.__doc__,
        "x-right": route.right,
        "parameters": [],
        "responses": {
            "200": {"description": "Done.", "content": reply},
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
    if route.method == "PUT":
        operation["requestBody"] = {"content": {"application/octet-stream": {"schema": {"type": "string"}}}}
    return operation


if __name__ == "__main__":
    print(json.dumps(document(), indent=1))
