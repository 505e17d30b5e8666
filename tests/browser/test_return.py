"""Coming back to a run that has printed a great deal."""

import pytest
from playwright.sync_api import expect

from tests.browser.lab import saved_cell

TRAIN = """
import sys, time, tqdm
for epoch in range(8):
    for _ in tqdm.trange(1500, leave=False, mininterval=0, miniters=1):
        pass
    print("epoch", epoch, "done")
for step in tqdm.trange(100_000, desc="last", mininterval=0, miniters=1):
    time.sleep(0.01)
"""


def rows_of(cell):
    return [row.strip() for row in cell.screen.locator("> div").all_inner_texts() if row.strip()]


@pytest.mark.slow
def test_a_narrow_window_shows_every_epoch_and_one_bar(lab):
    lab.server.sandbox.write("train.py", TRAIN)
    run_id = lab.start("python train.py", cols=100)
    lab.api.wait(run_id, "last")
    lab.page.set_viewport_size({"width": 1000, "height": 900})
    try:
        lab.open(lab.write_notebook(saved_cell(run_id, maxRows=24)))
        (cell := lab.cell()).shows("last")
        first = rows_of(cell)[-1]
        expect(cell.screen).not_to_contain_text(first)  # It has been redrawn since.
        *epochs, bar = rows_of(cell)
        assert [row.replace("\xa0", " ") for row in epochs] == [f"epoch {n} done" for n in range(8)]
        assert bar.startswith("last") and bar.endswith("]")
    finally:
        lab.page.set_viewport_size({"width": 1280, "height": 900})


def find(cell, text):
    cell.button("Find").click()
    cell.output.get_by_role("textbox", name="Find in the terminal").fill(text)


@pytest.mark.slow
def test_find_reaches_an_early_line(lab):
    run_id = lab.start("seq -f '%090.0f' 1000; echo the error; seq -f '%090.0f' 7000; echo end; read")
    lab.api.wait(run_id, "end")
    lab.open(lab.write_notebook(saved_cell(run_id)))
    (cell := lab.cell()).shows("end")
    find(cell, "the error")
    cell.shows("the error")
    expect(cell.output).not_to_contain_text("left out")


@pytest.mark.slow
def test_a_cut_is_said_and_find_offers_the_whole_log(lab):
    run_id = lab.start("seq 999; echo 'the <b>error'; seq 200000; echo end; read")
    lab.api.wait(run_id, "end")
    lab.open(lab.write_notebook(saved_cell(run_id)))
    (cell := lab.cell()).shows("end")
    expect(cell.output).to_contain_text("Earlier output is left out")
    find(cell, "ERROR")
    cell.button("Search the whole log").click()
    dialog = lab.page.get_by_role("dialog")
    expect(dialog.locator("pre")).to_have_text("1000: the <b>error")
    dialog.get_by_role("button", name="Close").click()
    expect(dialog).to_have_count(0)
