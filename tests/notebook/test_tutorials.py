"""The tutorials, under nbclient and with no server. The first starts its own host."""

import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

import jupyter_sessions as js

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


@pytest.fixture
def execute(inside):
    shutil.copytree(NOTEBOOKS, inside.project, dirs_exist_ok=True)

    def execute(name, cells=slice(None), edits=None):
        notebook = nbformat.read(NOTEBOOKS / name, 4)
        notebook.cells = notebook.cells[cells]
        for cell in notebook.cells:
            for old, new in (edits or {}).items():
                cell.source = cell.source.replace(old, new)
        return NotebookClient(notebook, timeout=90, coalesce_streams=True).execute()

    return execute


def text_of(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return "\n".join(output.get("text") or output["data"]["text/plain"] for output in outputs)


def test_getting_started_builds_tests_and_exports(execute, inside):
    from nbconvert import HTMLExporter  # Here, or every worker would spend a second on it.

    notebook = execute("01-getting-started.ipynb")
    text = text_of(notebook)
    assert "Garlic" in (inside.project / "garden/site/index.html").read_text()
    assert "Ran 4 tests" in text
    assert text.count("clock · stopped") == 2  # The cell that started it is brought up to date too.
    assert "Wrote site/index.html</span>" in HTMLExporter().from_notebook_node(notebook)[0]


def test_failing_action_fails_the_tutorial_with_its_code_and_last_lines(execute, inside, standalone):
    inside.write("garden/plants.csv", "plant,first_month,last_month\nMoss,1,13\n")
    with pytest.raises(CellExecutionError, match=r"(?s)failed with exit code 1.*not from 1 to 13"):
        execute("01-getting-started.ipynb")


@pytest.mark.slow
def test_dev_server_is_served_tested_and_stopped(execute, standalone):
    text = text_of(execute("02-dev-server.ipynb"))
    assert "Sow in April: ['Basil'" in text
    assert "Ran 3 tests" in text
    assert "Goodbye" in text


@pytest.mark.slow
def test_training_outlives_the_kernel_and_is_plotted(execute, inside, standalone):
    cells = nbformat.read(NOTEBOOKS / "03-training.ipynb", 4).cells
    restart = next(n for n, cell in enumerate(cells) if "after-restart" in cell.metadata.get("tags", []))
    execute("03-training.ipynb", slice(restart))
    rest = execute("03-training.ipynb", slice(restart, None))
    assert "<Session 'train': running>" in text_of(rest)
    assert "Interrupted\nSaved checkpoint.json" in text_of(rest)
    assert "The loss fell from" in text_of(rest) and "image/svg+xml" in nbformat.writes(rest)


@pytest.mark.slow
def test_a_model_from_a_python_cell_outlives_the_kernel_and_the_host(execute, standalone):
    cells = nbformat.read(NOTEBOOKS / "06-python-jobs.ipynb", 4).cells
    restart = next(n for n, cell in enumerate(cells) if "after-restart" in cell.metadata.get("tags", []))
    text = text_of(execute("06-python-jobs.ipynb", slice(restart), {"8000": "800"}))
    assert "4 succeeded" in text and "Sent points (32 kB), labels (16 kB), Network" in text
    standalone.stop()
    assert "It gives 0.0 1.0 for" in text_of(execute("06-python-jobs.ipynb", slice(restart, None)))


@pytest.mark.slow
def test_lesson_keeps_its_shell_between_cells(execute, inside, standalone):
    authors = js.shell("lesson")
    text = text_of(execute("04-lesson.ipynb"))
    assert "?? notes.txt" in text
    assert "nothing to commit" in text
    assert "● lesson · running\n" in text  # With no timing, since the page is `plain`.
    assert text.endswith("Closed lesson.\n") and str(inside.project) not in text
    assert authors.status == "running"


@pytest.mark.slow
def test_sweep_finds_the_best_rate_and_plots_every_job(execute, standalone):
    notebook = execute("05-sweep.ipynb")
    text = text_of(notebook)
    assert "6 succeeded" in text and "Nothing differs" in text and "The same loss: True" in text
    assert "The best of 6 is rates-5: 32 units at a rate of 0.02." in text
    assert nbformat.writes(notebook).count("</text>") == 2 + 2 * 6  # In the source, and for each bar.
