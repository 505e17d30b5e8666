"""An earlier run of a name can be listed and had back."""

CELL = """
from pathlib import Path
Path("new.py").write_text("print('first draft')")
first = js.run(command="python new.py", name="draft", quiet=True)
Path("new.py").write_text("print('second draft')"); js.run(command="python new.py", name="draft", quiet=True)
get_ipython().run_line_magic("session", f"checkout {first.run_id} then")
print(len(js.runs("draft").rows()), "runs;", Path("then/new.py").read_text())
"""


def test_an_uncommitted_script_can_be_had_back(kernel):
    assert "2 runs; print('first draft')" in kernel.run(CELL).text
    for cell in ("%session runs draft", "js.runs()"):
        assert kernel.run(cell).text.count("succeeded") == 2
