"""`--python`: a cell's body as a job, with a copy of the notebook's names that it reads."""

import ast
import sys
import textwrap
from argparse import Namespace
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

from ...client.errors import UsageError
from ...client.python.calls import Call
from ...runner.job import CELL, run_cell

# The fields of a node that are worked out before its others.
_FIRST = ("iter", "generators", "value", "defaults", "kw_defaults", "decorator_list", "args")
# The nodes whose bindings are sure to hold after them.
_BINDING = ast.Assign | ast.With | ast.withitem | ast.Import | ast.ImportFrom | ast.Tuple | ast.Starred


def call_of(args: Namespace, namespace: Mapping[str, Any]) -> Call:
    source = "\n" + textwrap.dedent(args.command)  # So that its lines have the cell's numbers.
    try:
        compile(tree := ast.parse(source, CELL), CELL, "exec")
    except SyntaxError as error:
        raise UsageError(f"Line {error.lineno} is not plain Python: {error.msg}.") from None
    over = getattr(args, "over", None) or ()
    keys = {each.partition("=")[0] if isinstance(each, str) else next(iter(each)) for each in over}
    names = {name: namespace[name] for name in reads(tree, keys) if name in namespace}
    names = {name: each for name, each in names.items() if name != "open" or not hasattr(each, "__wrapped__")}
    # After `import a.b` the notebook has only the name `a`, so the job must import `a.b` again.
    words = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    tops = tuple(f"{each.__name__}." for each in names.values() if isinstance(each, ModuleType))
    below = (name for name in sorted(sys.modules) if name.startswith(tops) and name.split(".")[-1] in words)
    return Call(run_cell, (source, names, [sys.modules[name] for name in below]), names=names)


def reads(node: ast.AST, bound: set[str]) -> Iterator[str]:
    """The names that the code may read before it has set them. It adds to `bound` those that it must set."""
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
            bound.add(name)
        case ast.Name(id=name) | ast.AugAssign(target=ast.Name(id=name)) if name not in bound:
            yield name
        case ast.alias(name=name, asname=alias):
            bound.add(alias or name.partition(".")[0])
    keeps = isinstance(node, _BINDING | ast.arguments | ast.comprehension)
    scope = bound if keeps else set(bound)
    for field in sorted(node._fields, key=lambda each: (*_FIRST, each).index(each)):
        # Each branch starts afresh, and a class's names are not those of its methods.
        inner = set(scope) if field in ("body", "orelse", "handlers") and not keeps else scope
        for child in value if isinstance(value := getattr(node, field, None), list) else [value]:
            if isinstance(child, ast.AST):
                yield from reads(child, set(inner) if isinstance(node, ast.ClassDef) else inner)
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        bound.add(node.name)
