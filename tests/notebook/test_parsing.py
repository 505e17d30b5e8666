import contextlib
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from IPython.core.inputtransformer2 import TransformerManager

from jupyter_sessions.client.errors import UsageError
from jupyter_sessions.ui.commands.verbs import VERBS, HelpWanted
from jupyter_sessions.ui.notebook.parsing import parse
from jupyter_sessions.ui.notebook.transforms import protect
from jupyter_sessions.wire.expand import expand

seeded = settings(derandomize=True, deadline=None, database=None)

PIECES = [
    *VERBS,
    *"'\"\\{}$()#?`%= \t\n\0",
    " ",
    " ",
    " -- ",
    "--name",
    "--expand",
    "--env",
    "--tail",
    "-n",
    "x",
    "1",
]
ANY_LINE = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@pytest.mark.slow
@settings(seeded, max_examples=400)
@given(st.sampled_from(list(VERBS)), ANY_LINE, st.none() | ANY_LINE)
def test_any_line_parses_or_gets_a_usage_error(verb, line, cell):
    with contextlib.suppress(UsageError, HelpWanted):
        assert parse(f"{verb} {line}", cell, str).verb == verb


@seeded
@given(ANY_LINE.filter(lambda text: text == text.lstrip()))
def test_command_is_kept_exactly_as_typed(command):
    assert parse(f"run --name 'a -- b' -- {command}", None, str).command == command


@pytest.mark.parametrize("line", ["run build'", 'run build"', "run --name it's -- true"])
def test_a_quote_that_is_not_closed_is_named(line):
    with pytest.raises(UsageError, match="a quote is not closed"):
        parse(line, None, str)


PLACES = {
    "{v}": "{}",
    '"<{v}>"': "<{}>",
    "'<{v}>'": "<{}>",
    """"it's {v}\"""": "it's {}",
    """'say "{v}'""": 'say "{}',
    '"$(printf %s {v}.)"': "{}.",
    """"$(printf %s "{v}.")\"""": "{}.",
    r"\'{v}": "'{}",
    r"'\'{v}": "\\{}",
    r'"\"{v}"': '"{}',
    r"$'\''{v}": "'{}",
    '"${unset:-a}{v}"': "a{}",
    '"#"{v}#{v}': "#{0}#{0}",
}


@settings(seeded, max_examples=60)
@given(st.text("'\"\\$()`{};#* \n!a", max_size=10))
def test_expanded_value_reaches_the_command_unchanged_wherever_it_stands(value):
    script = expand(f"# don't\nprintf '%s\\0' {' '.join(PLACES)}", lambda source: value)
    printed = subprocess.run(["bash", "-c", script], capture_output=True, text=True, cwd="/").stdout
    assert printed.split("\0")[:-1] == [wanted.format(value) for wanted in PLACES.values()]


@pytest.mark.parametrize(
    "text", ["cat <<END\n{v}\nEND", "echo `echo {v}`", "echo $'{v}'", "echo $(( $(cat <<END\n{v}\nEND\n) ))"]
)
def test_expand_refuses_a_place_where_it_cannot_quote(text):
    with pytest.raises(UsageError, match="--env"):
        parse("run --expand", text, str)


@pytest.mark.parametrize(
    ("text", "value", "printed"),
    [
        ("D=data; echo $D{v}/cache", "_old", "data_old/cache"),
        ("echo {v}>&1", 2, "2"),
        ("echo $((1<<{v})) $(({v}<4)) {v}", 3, "8 1 3"),
        ("echo $((1)) {v}", "a  b", "1 a  b"),
        ("echo $(( $(printf %s {v} | wc -c) + 1 ))", "a  b", "5"),
        ("D=data; echo ${{D}}{v}", 1, "data1"),
    ],
)
def test_a_value_does_not_merge_with_the_shell_text_beside_it(text, value, printed):
    assert subprocess.getoutput(expand(text, lambda source: value)) == printed


@pytest.mark.parametrize("text", ["echo $(( {v} ))", "echo $(( $(echo 1) + ({v}) ))", "(( {v} > 1 )) && ls"])
def test_a_value_in_arithmetic_is_never_code(text):
    with pytest.raises(UsageError, match="must be a number"):
        parse("run --expand", text, lambda source: "$(touch ran)")


@pytest.mark.parametrize("line", ["send a use --expand for {braces}", "run test --expand {braces}"])
def test_nothing_is_worked_out_where_expand_is_only_text(line):
    assert not parse(line, None, pytest.fail).expand


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("send a print('x', \"y\")", "print('x', \"y\")"),
        ("send a 'one  string'", "one  string"),
        ("send a 'one' 'two'", "'one' 'two'"),
        ("send a it's -n", "it's -n"),
        ("send a --no-enter -- --secret", "--secret"),
        ("send a", ""),
        ("send --timeout 2 a --timeout 3", "--timeout 3"),
    ],
)
def test_text_to_send(line, text):
    assert parse(line, None, str).text == [text]


@pytest.mark.parametrize(
    "cell",
    ["%session?\n", 'doc = """\n%session run -- ls ?\n"""\n', "%%writefile f\n%session run -- ls ?\n", ""],
)
def test_text_that_is_not_our_magic_is_left_alone(cell):
    assert protect(cell.splitlines(keepends=True)) == cell.splitlines(keepends=True)


def test_terminal_ipython_goes_on_reading_the_body_of_a_cell_magic():
    manager = TransformerManager()
    manager.cleanup_transforms.insert(0, protect)
    assert manager.check_complete("%%session run\necho one")[0] == "incomplete"
    assert manager.check_complete("%%session run\necho one\n\n")[0] == "complete"


def test_send_takes_keys_before_the_name():
    args = parse("send --key down --key=enter menu", None, eval)
    assert (args.key, args.name, args.text) == (["down", "enter"], "menu", [""])
    assert parse("send menu --key down", None, eval).text == ["--key down"]
