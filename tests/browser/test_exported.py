"""A saved output outside JupyterLab."""

import nbformat
import pytest

from jupyter_sessions.display.cell import run_output
from jupyter_sessions.display.options import DisplayOptions


@pytest.mark.slow
def test_columns_line_up_in_exported_html(browser, standalone):
    from nbconvert import HTMLExporter  # Here, or every worker would spend a second on it.

    key = standalone.api.command(r"printf '\033[31miiii\033[0m\n\033[31mWWWW\033[0m\n'")
    standalone.api.wait(key)
    bundle = run_output(standalone.api.get(f"{key}/screen"), DisplayOptions())
    cell = nbformat.v4.new_code_cell("pass", outputs=[nbformat.v4.new_output("display_data", bundle)])
    html, _ = HTMLExporter().from_notebook_node(nbformat.v4.new_notebook(cells=[cell]))
    page = browser.new_page(java_script_enabled=False, offline=True)
    page.set_content(html)
    narrow, wide = (page.get_by_text(text, exact=True).bounding_box()["width"] for text in ("iiii", "WWWW"))
    assert narrow == wide
