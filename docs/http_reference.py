"""The pages of HTTP routes and objects, from the same definitions as openapi.json."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from make_openapi import Schema, document
from markdown_tables import table

from jupyter_sessions.host.http.routes import ROUTES
from jupyter_sessions.wire.create import RunActionRequest, StartFields
from jupyter_sessions.wire.fields import fields_of, schema_of
from jupyter_sessions.wire.job_requests import SubmitRequest

# Several routes take each of these sets of fields, so each is listed once.
SHARED = {StartFields: "Start fields", RunActionRequest: "Action fields", SubmitRequest: "Job fields"}
MIN_SHARED_FIELDS = 8  # Smaller objects may have the same fields by chance.


def routes() -> Iterator[str]:
    paths = document()["paths"]
    titles = [f"{route.method} {route.path.replace('{id}', ':id')}" for route in ROUTES]
    for title, route in sorted(zip(titles, ROUTES, strict=True), key=lambda each: each[0].split()[::-1]):
        reply = paths[f"/api/terminal/{route.path}"][route.method.lower()]["responses"]["200"]["content"]
        json_reply = reply.get("application/json")
        yield f"## {title}\n\n{route.respond.__doc__}"
        yield from _request(route.request, route.request.__mro__)
        yield f"Reply: {_type(json_reply['schema'], 'http-objects.md') if json_reply else 'text or bytes'}."
    for request, title in SHARED.items():
        yield f"## {title}"
        yield from _request(request, request.__mro__[1:])


def _request(request: type, bases: tuple[type, ...]) -> Iterator[str]:
    """A request's fields, with a link in place of those that it has from a shared base."""
    base = next((each for each in bases if each in SHARED), None)
    if base:
        yield f"Takes the [{SHARED[base].lower()}](#{SHARED[base].lower().replace(' ', '-')})."
    schema = schema_of(request)
    rows = [
        [f"`{name}`", field.metadata["kind"].expected, _meaning(schema, name)]
        for name, field in fields_of(request).items()
        if not base or name not in fields_of(base)
    ]
    if rows:
        yield table(["Field", "Type", "Meaning"], rows)


def _meaning(request: Schema, name: str) -> str:
    field = request["properties"][name]
    default = f" Default: `{json.dumps(field['default'])}`." if "default" in field else ""
    return f"{'**Required.** ' * (name in request['required'])}{field['description']}{default}"


def objects() -> Iterator[str]:
    schemas: dict[str, Schema] = document()["components"]["schemas"]
    fields = {name: each.get("properties", {}) for name, each in schemas.items()}
    for name, schema in sorted(schemas.items()):
        yield f"## {name}\n\n{schema.get('description', '')}"
        if "enum" in schema:
            yield f"One of {_type(schema)}."
            continue
        within = [each for each in schemas if _extends(fields[name], fields[each])]
        base = max(within, key=lambda each: len(fields[each]), default="")
        if base:
            yield f"It has the fields of [{base}](#{base.lower()}), and these:"
        rows = (
            [f"`{key}`", _type(field) + ("" if key in schema["required"] else ". May be absent")]
            for key, field in fields[name].items()
            if key not in fields.get(base, ())
        )
        yield table(["Field", "Type"], rows)


def _extends(fields: Schema, base: Schema) -> bool:
    return MIN_SHARED_FIELDS <= len(base) < len(fields) and base.items() <= fields.items()


def _type(schema: Any, page: str = "") -> str:
    """A reply's type in words. `page` is where the objects are, if not on this page."""
    if name := schema.get("$ref", "").rpartition("/")[2]:
        return f"[{name}]({page}#{name.lower()})"
    if "anyOf" in schema:
        return " or ".join(_type(each, page) for each in schema["anyOf"])
    if "enum" in schema:
        return ", ".join(f"`{json.dumps(each)}`" for each in schema["enum"])
    if "prefixItems" in schema:
        return f"({', '.join(_type(each, page) for each in schema['prefixItems'])})"
    if schema.get("items"):
        return f"list of {_type(schema['items'], page)}"
    if schema.get("additionalProperties"):
        return f"object whose values are each {_type(schema['additionalProperties'], page)}"
    return str(schema.get("type", "any value")).replace("array", "list")
