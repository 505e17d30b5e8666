"""A sweep's value arrives as it was given, or is refused."""

from decimal import Decimal

import pytest

import jupyter_sessions as js
from jupyter_sessions.client import axes
from jupyter_sessions.ui.notebook.parsing import parse
from jupyter_sessions.wire.grid import Grid


def values(found):
    grid = Grid(found)
    return [grid.values(number)["k"] for number in range(1, grid.size + 1)]


@pytest.mark.parametrize(
    ("word", "wanted"),
    [
        ("k=1.1,1.10,3.10", ["1.1", "1.10", "3.10"]),
        ("k=3.9,3.10", ["3.9", "3.10"]),
        ("k=7e812,1", ["7e812", "1"]),
        ("k=1234e56", ["1234e56"]),
        ("k=1,1.0", ["1", "1.0"]),
        ("k=+1", ["+1"]),
        ("k=0.12345678901234567891", ["0.12345678901234567891"]),
        ("k=1e-3,2.5E-4,0.00001,.5,1.0,-2,inf", [0.001, 0.00025, 1e-5, 0.5, 1.0, -2, float("inf")]),
        ("k=[32,16],[64,8]", ["[32,16]", "[64,8]"]),
        ("'k=(1,[2,3]),{a:1,b:2},:),x('", ["(1,[2,3])", "{a:1,b:2}", ":)", "x("]),
        (r"k=a\,b,c", ["a,b", "c"]),
        (r"'k=a\,b,c'", ["a,b", "c"]),
        ("k='a,b',c", ["a,b", "c"]),
        ("k='a b,c'", ["a b", "c"]),
        ("\"k='a,b',it's,x\"", ["'a,b'", "it's", "x"]),
        ("k=--half,''", ["--half", ""]),
        ("k='',a''", ["", "a"]),
        ("\"k=a,''\"", ["a", ""]),
    ],
)
def test_values_as_typed_in_a_cell(word, wanted):
    found = values(axes.from_options(parse(f"sweep --over {word} -- true", None, str).over))
    assert repr(found) == repr(wanted)


@pytest.mark.parametrize(
    ("word", "value", "wanted"),
    [
        ("k={v}", ["a,b", "", "1..3", "3.10", "[", "\\"], None),
        ("k={k}", [0.1, None, True], None),
        ("'k={[each for each in v]}'", range(2), [0, 1]),
        ("k={v}", [[32, 16]], ["[32, 16]"]),
        ("k={v}", "it's,{b}", ["it's", "{b}"]),
        ("k={v}", "", [""]),
        ("k={v},c", "a,b", ["a,b", "c"]),
        ("k=1..{v}", 2, [1, 2]),
    ],
)
def test_python_values_under_expand(word, value, wanted):
    line = f"sweep --expand --over {word} --over a.b=1 -- echo {{k}} {{a.b}}"
    args = parse(line, None, lambda source: eval(source, {"v": value, "k": value}))
    assert (values(axes.from_options(args.over)), args.command) == (wanted or value, "echo {k} {a.b}")


def test_a_decimal_keeps_its_digits():
    assert values(axes.from_python({"k": [Decimal("3.10")]})) == ["3.10"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["k=[1,2"], "not closed"),
        (["k=a,"], "k=a,''"),
        (["a.b=1", "a_b=1"], "a_b is in use"),
        (["a.=1"], "name"),
    ],
)
def test_what_is_ambiguous_is_refused(options, cause):
    with pytest.raises(js.SessionError, match=cause):
        Grid(axes.from_options(options)).check([], {})


def test_a_key_may_have_dots(here):
    options = {"command": "echo model.lr={model.lr} $model_lr $OUT", "env": {"OUT": "o-{model.lr}"}}
    sweep = js.sweep(**options, over={"model.lr": [0.1]})
    assert (sweep.sessions[0].output().strip(), sweep.rows()[0]["model.lr"]) == (
        "model.lr=0.1 0.1 o-0.1",
        0.1,
    )


@pytest.mark.parametrize(
    "options",
    [
        *(
            {"command": f"mkdir out-{each}"}
            for each in ["{LR}", "{lr:.2f}", "{lr:03}", "{lr!r}", "{lrr}", "$LR"]
        ),
        {"command": "mkdir out", "env": {"OUT": "{Lr}"}},
        {"command": "mkdir out", "generates": "out-{lr:g}"},
    ],
)
def test_a_misspelt_parameter_is_refused(here, options):
    with pytest.raises(js.ApiError, match=r"Write \{lr\}"):
        js.sweep(**options, over={"lr": [1, 2]})
    assert not list(here.glob("out*"))


def test_a_programs_own_braces_and_variables_are_left_alone(here):
    command = "LR=x; echo $LR '{lr:{lr}} {lr: .lr} {lr:0.1} { lr:.2f} {print}' {lr}.{a,b}"
    output = js.sweep(command=command, over={"lr": [1]}).sessions[0].output()
    assert output.strip() == "x {lr:1} {lr: .lr} {lr:0.1} { lr:.2f} {print} 1.a 1.b"
