"""`--python` cells, and functions from a notebook."""

import ast

import pytest

from jupyter_sessions.ui.notebook.python_cells import reads


def test_a_cell_gets_the_names_that_it_reads_and_gives_its_last_expression(kernel):
    kernel.run("import threading, xml.dom.minidom; numbers, unused = [1, 2, 3], threading.Lock(); total = 1")
    cell = kernel.run(
        "%%session run --python --out total\n"
        "print('adding ${numbers}', xml.dom.minidom.Node.__name__, open(os.devnull).read())\n"
        "total + sum(numbers)"
    )
    assert "adding ${numbers} Node" in cell.shown and kernel.value("total") == 7
    sent = next(line for line in cell.shown.splitlines() if line.startswith("Sent"))
    assert "numbers (2" in sent and "unused" not in sent and "open" not in sent


def test_a_notebooks_function_sees_what_the_cell_sets(kernel):
    kernel.run("rate = 1\ndef step(): return rate")
    kernel.run("%%session run --python --out got\nrate = 5\nstep()")
    assert kernel.value("[got, rate]") == [5, 1]


def test_a_cached_function_is_sent_whole(kernel):
    kernel.run(
        "import functools\n@functools.cache\ndef fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)"
    )
    kernel.run("job = js.run(fib, 80)")
    assert kernel.value("job.result()") == 23416728348467685


def test_a_failure_shows_the_notebooks_lines_and_leaves_no_old_value(kernel):
    kernel.run("def pick(row):\n    return row['label']  # here\ngot = 'old'")
    cell = kernel.execute("%%session run --python --name pick --out got\nrow = {}\npick(row)")
    assert not cell.ok and kernel.value("'got' in dir()") is False
    error = kernel.execute("js.get('pick').result()").error
    assert "KeyError" in error and "row['label']  # here" in error and '"<cell>", line 3' in error


def test_a_cell_that_cannot_run_is_refused(kernel):
    kernel.run("import threading; lock = threading.Lock()\ndef hold(): return lock")
    assert "lock cannot be sent" in kernel.execute("%%session start --python\nhold()").error
    assert "Line 3 is not plain Python" in kernel.execute("%%session run --python\nx = 1\n!ls").error
    assert "use %%session" in kernel.execute("%session run --python -- true").error
    assert kernel.value("len(js.list_sessions())") == 0


def test_a_cells_sweep_has_pythons_values(kernel):
    kernel.run("shapes = [(1, 2), (3,)]")
    kernel.run(
        "%%session sweep --python --expand --name s --over on=True,False --over shape={shapes}\n"
        "{'total': sum(shape) if on else -1}"
    )
    assert kernel.value("[row['total'] for row in js.get_sweep('s').rows()]") == [3, 3, -1, -1]


def test_a_class_that_comes_back_is_left_as_it_was(kernel):
    kernel.run("scale = 1\nclass Model:\n    def predict(self): return scale")
    kernel.run("%%session run --python --out model\nModel()")
    kernel.run("scale = 2")
    assert kernel.value("[type(model) is Model, model.predict()]") == [True, 2]


@pytest.mark.slow
def test_a_later_kernel_gets_the_result_and_reuses_it(kernel, here):
    setup = f"import os; os.chdir({str(here)!r})\n"
    setup += "class Model:\n    def __init__(self): self.seed = os.getpid()\n"
    setup += "    def twice(self): return 2 * self.seed"
    cell = "%%session submit --python --once --name fit\nModel()"
    kernel.run(setup)
    kernel.run(cell)
    first = kernel.value("js.get('fit').result().twice()")
    kernel.restart()
    kernel.run(f"import os; os.chdir({str(here)!r})")
    assert kernel.value("js.get('fit').result().twice()") == first
    kernel.run(f"\n\n{setup}")
    kernel.run(cell)
    assert kernel.value("js.get('fit').result().twice()") == first


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("a = f(b); a", "f b"),
        ("a = a + 1", "a"),
        ("a += b", "a b"),
        ("if c: a = 1\na", "c a"),
        ("if c: a = 1\nelse: a", "c a"),
        ("for i in xs: i", "xs"),
        ("for i in xs: a = i\ni, a", "xs i a"),
        ("try: a = f()\nexcept E: a\nfinally: a", "f E a"),
        ("with f() as a, a as (b, *c): d = b, c\nd", "f"),
        ("{k: v for k, v in k}; v", "k v"),
        ("def f(a, b=b): return a, c\nf(a)", "a b c"),
        ("class C:\n    a = 1\n    def f(self): return a\nC", "a"),
        ("import a.b, c as d; a, c, d", "c"),
        ("a[i] = a.x = 1", "a i"),
    ],
)
def test_a_name_is_sent_unless_the_cell_is_sure_to_set_it_first(source, names):
    assert set(reads(ast.parse(source), set())) == set(names.split())
