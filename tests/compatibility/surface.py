"""The public surface, a line for each thing that a program can depend on."""

import dataclasses
import inspect

import jupyter_sessions as js
from jupyter_sessions import aio
from jupyter_sessions.client.options import RunOptions, ShellOptions
from jupyter_sessions.host.http.routes import ROUTES
from jupyter_sessions.host.settings import Settings
from jupyter_sessions.project import settings
from jupyter_sessions.ui.commands.verbs import VERBS, groups_of
from jupyter_sessions.ui.mcp.server import TOOLS
from jupyter_sessions.ui.mcp.tools import Tools
from jupyter_sessions.ui.notebook.magics import SessionMagics
from jupyter_sessions.wire.fields import fields_of


def _calls(name, function):
    yield f"python {name}"
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        where = "keyword" if parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD) else place
        if parameter.name != "self":
            yield f"python {name} {where} {parameter.replace(annotation=parameter.empty)}"


def _python():
    for name in js.__all__:
        thing = getattr(js, name)
        if not isinstance(thing, type):
            yield from _calls(name, thing)
            continue
        yield f"python {name}"
        if issubclass(thing, Exception):
            bases = [
                base.__name__ for base in thing.__mro__[1:] if base.__name__.endswith(("Error", "Failed"))
            ]
            yield from (f"python {name} is a {base}" for base in bases)
        elif dataclasses.is_dataclass(thing):
            yield from (f"python {name}.{field.name}" for field in dataclasses.fields(thing))
        if thing in (js.Session, js.Client, js.TurnResult):
            for member, value in vars(thing).items():
                if not member.startswith("_") and isinstance(value, property):
                    yield f"python {name}.{member}"
                elif not member.startswith("_") and callable(value):
                    yield from _calls(f"{name}.{member}", value)
    yield from _calls("Client", js.Client)
    yield from (f"python aio.{name}" for name in [*aio.__all__, "Session.refresh"])
    for name in TOOLS:
        arguments = list(inspect.signature(getattr(Tools, name)).parameters)[1:]
        yield from (f"mcp {name} {argument}".strip() for argument in ["", *arguments])
    yield from (f"python run option {name}" for name in RunOptions.__annotations__)
    yield from (f"python shell option {name}" for name in ShellOptions.__annotations__)


def surface():
    lines = set(_python())
    for name in VERBS:
        arguments = [each for group in groups_of(name, is_magic=False).values() for each in group]
        flags = [flag for names, _ in arguments for flag in names if flag.startswith("-")]
        lines |= {f"verb {name}", *(f"verb {name} {flag}" for flag in flags)}
    for route in ROUTES:
        name = f"route {route.method} {route.path}"
        lines |= {name, *(f"{name} {field}" for field in fields_of(route.request))}
    lines |= {f"setting SessionsApp.{name}" for name in Settings.class_trait_names(config=True)}
    lines |= {f"setting SessionMagics.{name}" for name in SessionMagics.class_trait_names(config=True)}
    keys = {"action": settings._ACTION_KEYS, "ready": settings._READY_KEYS, "target": settings._TARGET_KEYS}
    lines |= {f"file {table}.{key}" for table, known in keys.items() for key in known}
    return sorted(lines)


if __name__ == "__main__":
    print(*surface(), sep="\n")
