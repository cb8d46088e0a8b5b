"""to_label.html, used in a browser."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import OWN_SLIDES, program, succeed, write_slides
from made_up_outcomes import SURVIVAL, patients
from playwright.sync_api import sync_playwright
from small_encoders import CELLS, NOTES, notes, store_network, store_reader, write_cells

import fewlabel

MARKUP = '</script><img src=x onerror="document.title=1"> & {{7*7}}, "quoted"'


@pytest.fixture
def opened():
    """Opens study/to_label.html, and fails the test if the page has an error or asks for anything outside itself."""
    faults = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page(offline=True)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith(("file:", "data:", "blob:")) or faults.append(sent.url))
        yield lambda: page.goto(Path("study/to_label.html").resolve().as_uri()) and page
    assert not faults


def saved(page):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as("filled.csv")
    return pd.read_csv("filled.csv", dtype=str, keep_default_na=False)


def test_images_are_labelled_by_click_and_key(opened):
    store_network()
    truth = write_cells()
    succeed("suggest", *CELLS, "n=6", "out=study")
    page, given = opened(), {}
    for number in range(6):
        name = page.inner_text("#title").removeprefix("Case ")
        assert page.evaluate("document.querySelector('#pictures img').decode().then(() => true)")
        if number % 2:
            page.keyboard.press(str(["blue", "green", "red"].index(truth[name]) + 1))
        else:
            page.click(f"#classes button:has-text('{truth[name]}')")
        given[name] = truth[name]
    sheet = saved(page)
    assert sheet[sheet.pick != ""].set_index("id").label.to_dict() == given
    assert fewlabel.read_images("cells", "filled.csv").labelled.sum() == 18 + 6


def test_text_stays_text_and_labels_outlast_a_reload(opened):
    store_reader()
    table = notes().replace({"lung": "<i>lung</i>"})
    table.assign(report=table.report + MARKUP).to_csv("notes.csv", index=False)
    succeed("suggest", *NOTES, "n=3", "out=study")
    page = opened()
    assert page.inner_text("#texts p").endswith(MARKUP) and not page.query_selector("img, i")
    page.keyboard.press("1")
    page.fill("#name", "=1+1")
    page.keyboard.press("Enter")
    page.on("dialog", lambda dialog: dialog.accept())
    page.evaluate("localStorage.clear()")  # as Chromium sometimes has it after a reload
    page.reload()
    sheet, before = saved(page), pd.read_csv("study/to_label.csv", dtype=str, keep_default_na=False)
    assert list(sheet.label[sheet.pick != ""]) == ["<i>lung</i>", "'=1+1", ""]
    pd.testing.assert_frame_equal(sheet.drop(columns="label"), before.drop(columns="label"))


def test_labels_land_in_their_own_cells_whatever_the_other_cells_hold(opened):
    odd = ["", "a,b", 'say "so", twice', '"', "two\nlines", "old\r=mac", "dos\r\nlines", ",", "é"]
    table = pd.DataFrame({"before": odd * 5, "label": ["a", "b"] * 5 + [""] * 35, "after": odd[::-1] * 5})
    table.assign(size=[7 * row % 45 + 0.5 for row in range(45)]).to_parquet("cases.parquet")
    succeed("suggest", "dataset=table", "dataset.path=cases.parquet", "n=35", "out=study")
    page = opened()
    assert page.locator("#cells tr").all_inner_texts() == ["before\ta,b", "after\t,", "size\t25.5"]
    page.fill("#name", 'c, or "d"')
    page.keyboard.press("Enter")
    for _ in range(34):
        page.keyboard.press("3")
    sheet = saved(page)
    assert list(sheet.label) == ["a", "b"] * 5 + ['c, or "d"'] * 35
    assert list(sheet.before) == list(sheet.after)[::-1] == [cell.replace("\r=", "\n=") for cell in odd] * 5


def test_a_slide_shows_where_to_look(opened):
    write_slides()
    succeed("suggest", *OWN_SLIDES, "n=2", "out=study")
    first = pd.read_csv("study/to_label_instances.csv")
    page = opened()
    instance = first[first.id == page.inner_text("#title").removeprefix("Case ")].iloc[0]
    assert page.inner_text("#texts p").startswith(f"{instance.instance} at ({instance.x}, {instance.y})")


def test_times_are_typed_and_events_are_written_as_the_table_has_them(opened):
    table = patients()
    table.assign(died=table.died.map({0: "Alive", 1: "Dead"})).to_csv("cases.csv", index=False)
    succeed("suggest", *SURVIVAL, "n=3", "out=study")
    page = opened()
    for typed in ("12.5", "", "30+"):
        page.fill("#name", typed)
        page.keyboard.press("Enter")
    sheet = saved(page)
    assert sheet.loc[sheet.pick != "", ["months", "died"]].to_numpy().tolist() == [
        ["12.5", "Dead"],
        ["", ""],
        ["30", "Alive"],
    ]
