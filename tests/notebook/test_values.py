"""Values that cross from a notebook to a shell."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_sessions.wire import shell_names

UNSET = [
    "echo out/$x/",
    'echo "it\'s ${x}"',
    'echo "$(echo $x)"',
    "echo `echo $x`",
    "echo ${x%.txt}",
    "echo --x $x x=$x",
    'echo "x=1; read x" $x',
    "x=$x env",
    'export x="$x"',
    "for y in x $x; do :; done",
    "# x=1\ncat <<END\nit's\nx=1 $x\nEND",
    "cat <<'END'\nit's\nEND\necho $((1<<RANDOM))\necho a#b $x",
    "echo ${y:-$x}",
]
FINE = [
    r"""echo '$x' \$x "\$x" $'\'$x' $$x # $x""",
    "cat <<'END'\n$x\nEND",
    "echo ${x:-a} ${x-} ${x+b}",
    ": ${x:=1}; echo $x",
    'y="a b" x=$(echo 1); echo $x',
    "if true; then x=(1 2); fi; echo $x",
    "for x in 1; do echo $x; done",
    "for ((x = 0; x < 1; x++)); do echo $x; done",
    "echo 1 2 | while IFS=' ' read -r y x; do echo $x; done",
    "f() { echo $x; }; export x=1; f",
    "printf -v x 1; echo $x",
    "case a in a) x=1;; esac; echo $x",
    "cat <<END\nit's\nEND\nx=1; echo $x",
]


@pytest.mark.parametrize("command", UNSET + FINE)
def test_a_name_is_unset_where_bash_finds_it_so(command):
    said = subprocess.run(["bash", "-uc", command], capture_output=True, text=True, env={}).stderr
    found = [use.name for use in shell_names.unset(command)[0]]
    assert ("x" in found) == ("x: unbound" in said) == (command in UNSET)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(st.sampled_from([*"'\"\\{}$()#`=; \nx", "<<x", "$x", "${x"])).map("".join))
def test_any_text_can_be_searched_for_names(command):
    for use in shell_names.unset(command)[0]:
        assert not use.is_plain or command[use.start : use.end] in (f"${use.name}", f"${{{use.name}}}")


@pytest.mark.parametrize(
    "cell",
    [
        '%session run -- echo "<out/$run_dir/model>" | tee ran',
        "%%session submit\ntouch ran\necho ${run_dir}",
        "def f(inner):\n    %session run -- touch ran$inner\nf(1)",
        "%session run -- . /dev/null; touch ran$run_dir",
        "%session exec -- touch ran$run_dir",
        "%session run --on-exit 'rm -r out/$run_dir/' -- touch ran",
        "%session run --env OUT=out/$run_dir -- touch ran",
        '%%session sweep --over "D=$run_dir"\ntouch ran',
        "%session run build -- $run_dir",
    ],
)
def test_a_python_variable_is_not_silently_empty(kernel, cell):
    kernel.run('run_dir = "first"')
    result = kernel.execute(cell)
    assert not result.ok
    assert "--expand" in result.text
    assert not (kernel.project / "ran").exists()


@pytest.mark.parametrize(
    "cell",
    [
        "%session run --env run_dir=set -- echo got $run_dir",
        "%session sweep --over run_dir=set -- echo got $run_dir",
        "%session run -- echo run_dir=set > vars; source vars; echo got $run_dir",
        "%session exec -- run_dir=set\n%session exec -- echo got $run_dir",
        "%session run --env 'D=$run_dir' -- test $D = '$run_dir' && echo got set",
        "PORT = 1\n%session run --env URL=localhost:$PORT -- echo got set",
        "%session run -- echo got set$not_in_python$In",
    ],
)
def test_a_name_that_something_sets_is_the_shells(kernel, cell):
    assert "got set" in kernel.run(f'run_dir = "first"\n{cell}').shown


def test_a_sweeps_values_reach_its_jobs_and_its_rows(kernel):
    kernel.run(
        "%session sweep --name s --over V=1.1,1.10 --over 'L=[32,16]' --over FLAG=--half,'' "
        "-- set -- $FLAG; echo $V $L $# >> log"
    )
    wanted = [f"{version} [32,16] {words}" for version in ("1.1", "1.10") for words in (1, 0)]
    assert (kernel.project / "log").read_text().splitlines() == wanted
    assert kernel.value("[row['V'] for row in js.get_sweep('s').rows()]") == ["1.1", "1.1", "1.10", "1.10"]
