"""One definition of a field serves validation, storage and the API reference.

A request is a frozen dataclass whose fields are made by `wire`. A null counts as a missing field.
No message here repeats the value that it refuses, which may be a secret.
"""

from __future__ import annotations

import dataclasses
import functools
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import fastjsonschema

from .errors import ApiError
from .limits import MAX_SECONDS

T = TypeVar("T")

_SCALARS = frozenset({str, int, float, bool})


@dataclass(frozen=True)
class Kind:
    """A type of value: its JSON Schema, a description for errors, and how to build and dump it."""

    schema: Mapping[str, Any]
    expected: str
    build: Callable[[Any], Any] = lambda value: value
    dump: Callable[[Any], Any] = lambda value: _plain(value)  # The reverse of `build`.

    @functools.cached_property
    def _validate(self) -> Any:
        return fastjsonschema.compile(dict(self.schema))  # `jsonschema` takes over a second to import.

    def accepts(self, value: Any) -> bool:
        try:
            self._validate(value)
        except fastjsonschema.JsonSchemaValueException:
            return False
        return True


def text(limit: int, *, blank: bool = False) -> Kind:
    schema = {"type": "string", "maxLength": limit, "not": {"type": "string", "pattern": r"\x00"}}
    if blank:
        return Kind(schema, f"text of at most {limit:,} characters, with no NUL")
    return Kind({**schema, "pattern": r"\S"}, f"text of 1 to {limit:,} characters, with no NUL")


def integer(low: int, high: int) -> Kind:
    schema = {"type": "integer", "minimum": low, "maximum": high}
    return Kind(schema, f"a whole number from {low:,} to {high:,}", int)


def choice(*words: str, build: Callable[[Any], Any] = str) -> Kind:
    return Kind({"type": "string", "enum": list(map(str, words))}, "one of " + ", ".join(words), build)


def list_of(item: Kind, limit: int) -> Kind:
    schema = {"type": "array", "maxItems": limit, "items": item.schema}
    return Kind(schema, f"a list of at most {limit:,} items, each {item.expected}", tuple, list)


FLAG = Kind({"type": "boolean"}, "true or false")
SECONDS = Kind({"type": "number", "minimum": 0, "maximum": MAX_SECONDS}, "a number of seconds", float)
COUNT = integer(0, 2**53 - 1)


def wire(kind: Kind, doc: str, default: Any = None, *, error: str = "", missing: str = "") -> Any:
    """Declare a request field.

    `error` is the fixed text for a bad value. `missing` is the fixed text for an absent one, and makes the
    field required.
    """
    meta = {"kind": kind, "doc": doc, "error": error, "missing": missing}
    return dataclasses.field(default=default, metadata=meta)


def _fields_of(cls: type) -> dict[str, dataclasses.Field[Any]]:
    """A request's fields, by their names on the wire."""
    return {_camel(field.name): field for field in dataclasses.fields(cls) if field.metadata}


fields_of: Callable[[type], dict[str, dataclasses.Field[Any]]] = functools.cache(_fields_of)


@functools.cache
def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


def invalid(error: str, message: str) -> ApiError:
    return ApiError(400, error, "BAD_REQUEST", message)


def parse_json(data: bytes) -> dict[str, Any]:
    """The object in a request's body. An empty body is an empty object."""
    try:
        body = json.loads(data, parse_constant=_refuse) if data.strip() else {}
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise invalid("Invalid JSON body", "The body must be one JSON object, in UTF-8.")
    return body


def _refuse(constant: str) -> None:
    raise ValueError(constant)


def parse(cls: type[T], body: Mapping[str, Any]) -> T:
    """Validate `body`, field by field in their order, and build the request."""
    for name, field in fields_of(cls).items():
        meta, value = field.metadata, body.get(name)
        kind: Kind = meta["kind"]
        if value is not None and kind.accepts(value):
            continue
        if meta["missing"] and (value is None or (isinstance(value, str) and not value.strip())):
            raise invalid(meta["missing"], f'Give "{name}": {kind.expected}.')
        if value is not None:
            raise invalid(meta["error"] or f"Invalid {name}", f'"{name}" must be {kind.expected}.')
    return build(cls, body)


def parse_query(cls: type[T], query: Mapping[str, str]) -> T:
    """Parse a query string into a request, converting numbers and flags from text."""
    body: dict[str, Any] = dict(query)
    for name, field in fields_of(cls).items():
        kind = field.metadata["kind"].schema.get("type")
        if name not in query or kind == "string":
            continue
        if kind == "boolean":
            body[name] = {"1": True, "true": True, "0": False, "false": False}.get(query[name], query[name])
        else:
            try:
                body[name] = json.loads(query[name][:32], parse_constant=_refuse)
            except ValueError:
                continue  # Leave it as text, so that `parse` reports the field.
    return parse(cls, body)


def build(cls: type[T], body: Mapping[str, Any], **others: Any) -> T:
    """Build without validating, so that a stored request still opens if a rule is tightened."""
    values = {
        field.name: field.metadata["kind"].build(body[name])
        for name, field in fields_of(cls).items()
        if body.get(name) is not None
    }
    return cls(**values, **others)


def to_wire(request: Any) -> dict[str, Any]:
    values = vars(request)
    return {
        name: value if type(value) in _SCALARS else field.metadata["kind"].dump(value)
        for name, field in fields_of(type(request)).items()
        if (value := values[field.name]) is not None
    }


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        pairs = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
        return {_camel(name): item for name, item in pairs if item is not None}
    return value


def schema_of(cls: type) -> dict[str, Any]:
    properties: dict[str, Any] = {}
    for name, field in fields_of(cls).items():
        properties[name] = {**field.metadata["kind"].schema, "description": field.metadata["doc"]}
        if field.default not in (None, "") and not field.metadata["missing"]:
            properties[name]["default"] = _plain(field.default)
    required = [name for name, field in fields_of(cls).items() if field.metadata["missing"]]
    return {"type": "object", "properties": properties, "required": required}
