"""A sweep's chart, its saved image, and what its rows open."""

import base64
import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.waiting import eventually

from .test_sweeps import saved_sweep

# The second job diverges, and the third gives NaN. The first waits half way.
JOB = """
case $n in 1) v="2 1";; 2) v="2 1e30 inf";; *) v="2 1.5 nan";; esac
for each in $v; do echo loss $each acc $n; done
[ $n != 1 ] || { until [ -e $GO ]; do sleep 0.02; done; echo loss 0.25; }
"""


def start(lab, go, command=JOB, values="123", **fields):
    over, metrics = [{"keys": ["n"], "rows": [[n] for n in values]}], {"loss": None, "acc": None}
    fields.update(cwd=lab.api.cwd, name="lr", over=over, jobs=3, metrics=metrics)
    return lab.api.post("actions/sweep", command=f"GO={go}\n{command}", **fields)["goal"]["sweep"]["id"]


def saved_html(lab, path):
    lab.save()
    return lab.api.get(f"/api/contents/{path}")["content"]["cells"][-1]["outputs"][0]["data"]["text/html"]


def reads(cell, keys, text):
    """Wait until these keys, pressed on the chart, come to that text."""

    def is_read():
        cell.locator("canvas").blur()
        for key in keys:
            cell.locator("canvas").press(key)
        return cell.locator(".jp-Sessions-chart [aria-live]").text_content() == text

    eventually(is_read, text)


@pytest.mark.slow
def test_the_chart_is_live_and_read_by_keys_and_saved_as_an_image(app, tmp_path):
    (script := tmp_path / "job.sh").write_text(JOB)
    sweep = f"%session sweep --name lr --jobs 3 --over n=1..3 --metric loss -- GO={tmp_path}/go sh {script}"
    path = app.open("%load_ext jupyter_sessions", sweep)
    app.lab.cell(0).run()
    cell = app.lab.cell(1).run().node
    expect(cell).to_contain_text("▲ Above the chart: lr-2. \N{MULTIPLICATION SIGN} NaN: lr-3.")
    reads(cell, ["ArrowDown"], "lr-1 n=1: loss is 1 at step 1")
    (tmp_path / "go").touch()
    reads(cell, ["ArrowDown"], "lr-1 n=1: loss is 0.25 at step 2")
    reads(cell, ["ArrowDown", "ArrowDown", "ArrowLeft"], "lr-2 n=2: loss is 1e+30 at step 1")

    expect(app.lab.cell(1).prompt).to_have_text("[2]:")
    html = eventually(
        lambda: "<img" in (html := saved_html(app.lab, path)) and "3 succeeded" in html and html
    )
    (image,) = re.findall(r'alt="loss by step, for 3 jobs".*?src="data:image/png;base64,(.*?)"', html)
    assert base64.b64decode(image).startswith(b"\x89PNG") and "NaN: lr-3." in html


@pytest.mark.slow
def test_a_reopened_notebook_keeps_its_choice_and_image_and_an_untrusted_one_shows_it(lab, tmp_path):
    path = lab.open(lab.write_notebook(saved_sweep(start(lab, tmp_path))))
    cell = lab.cell().node
    expect(cell.get_by_role("status")).to_have_text("succeeded")
    cell.get_by_label("Metric").select_option("acc")
    cell.get_by_label("Scale").select_option("Logarithmic")
    eventually(lambda: 'alt="acc by' in (html := saved_html(lab, path)) and "3 succeeded" in html)
    outputs = lambda: lab.api.get(f"/api/contents/{path}")["content"]["cells"][0]["outputs"]  # noqa: E731
    eventually(lambda: lab.save() or '"log"' in json.dumps(outputs()))
    html = saved_html(lab, path)

    lab.close_tabs()
    lab.open(path)
    reads(cell, ["End"], "lr-1 n=1: acc is 1 at step 1")
    expect(cell.get_by_label("Scale")).to_have_value("log")
    assert saved_html(lab, path) == html

    copy = saved_sweep("0" * 16)
    copy.outputs[0].data["text/html"] = html
    lab.close_tabs()
    lab.open(lab.write_notebook(copy, trusted=False))
    expect(lab.cell().saved.get_by_role("img", name="acc by step")).to_have_js_property("naturalWidth", 1080)


@pytest.mark.slow
def test_a_row_opens_its_folder_and_two_rows_their_diff(app, tmp_path):
    app.open(saved_sweep(start(app.lab, tmp_path, "touch {dir}/model-$n.txt", values=["1", "2", "<b>"])))
    cell, page = app.lab.cell().node, app.page
    expect(cell.get_by_role("status")).to_have_text("succeeded")
    expect(cell.locator("canvas")).to_have_count(0)

    compare = cell.get_by_role("button", name="Compare")
    for name in ("lr-1", "lr-2", "lr-3"):  # The third takes the place of the first.
        expect(compare).to_be_enabled(enabled=name == "lr-3")
        cell.get_by_role("checkbox", name=name).press("Space")
    compare.press("Enter")
    expect(page.locator(".jp-Dialog")).to_contain_text(re.compile("From lr-2 to lr-3.*<b>", re.DOTALL))
    expect(page.locator(".jp-Dialog").get_by_role("button", name="Close")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.locator(".jp-Dialog")).to_have_count(0)
    expect(compare).to_be_focused()

    folder = cell.get_by_role("button", name="Open the folder of lr-2")
    if app.is_notebook_7:
        with page.context.expect_page() as opened:
            folder.press("Enter")
        page = opened.value
    else:
        folder.press("Enter")
    expect(page.locator(".jp-DirListing-itemText")).to_have_text(["model-2.txt"])
    if not app.is_notebook_7:
        app.lab.command("filebrowser:go-to-path", path="/")
