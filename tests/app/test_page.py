"""The web page, in a real Chromium."""

import re
import shutil
import subprocess
from contextlib import contextmanager

import openpyxl
import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.services import api_alone
from tests.helpers import WELLS

NAME = "<script>alert(1)</script>"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-gpu",
]


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=path, args=QUIET) as own,
    ):
        expect.set_options(timeout=60_000)
        yield own


@contextmanager
def visiting(browser, url):
    page, faults = browser.new_page(), []
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    for event in ("pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(str(fault)))
    page.on(
        "request", lambda own: own.url.startswith((url, "data:", "blob:")) or faults.append(own.url)
    )
    page.goto(url)
    yield page
    page.close()
    assert not faults


def test_from_upload_to_download(browser, service, tmp_path):
    file = tmp_path / "it's, new.csv"
    file.write_text(WELLS.read_text().replace("zinc", NAME).replace("<0.1", "ND"))
    with visiting(browser, service.url) as page:
        page.get_by_label("A lab's file", exact=True).last.set_input_files(file)
        expect(page.locator("#reading-error")).to_contain_text("no limit")
        page.get_by_label("Its limit of detection").fill("0.1")
        page.keyboard.press("Enter")
        expect(page.locator("#columns")).to_contain_text(NAME)
        page.get_by_label("Role of depth_m").select_option("identifier")
        expect(page.locator("#options")).to_have_value(re.compile("identifier"))
        page.get_by_label("Seed").fill("1")
        page.locator("#formula").fill(f"log(lead) ~ log(`{NAME}`)")
        page.get_by_role("button", name="Run").click()
        answer = page.frame_locator("#report").locator("#answer")
        expect(answer).to_contain_text(f"With {NAME} twice")
        with page.expect_download() as download:
            page.get_by_role("button", name="Workbook").click()
        download.value.save_as(tmp_path / "results.xlsx")
        assert NAME in next(openpyxl.load_workbook(tmp_path / "results.xlsx")["completed"].values)

        subprocess.run(
            ["bash", "-ec", page.locator("#curl").text_content()], cwd=tmp_path, check=True
        )
        assert (tmp_path / "report.html").read_text() == page.locator("#report").get_attribute(
            "srcdoc"
        )
        expect(page.locator("#earlier")).to_contain_text(file.name)


def test_by_keyboard_alone_and_with_a_key(browser, service):
    with (
        api_alone(service.redis_url, api_keys="page:" + "k" * 16) as guarded,
        visiting(browser, guarded.url) as page,
    ):

        def tab_to(id):
            while page.evaluate("document.activeElement.id") != id:
                page.keyboard.press("Tab")
            page.keyboard.press("Enter")

        expect(page.locator("#key")).to_be_focused()
        page.keyboard.type("k" * 16 + "\n")
        expect(page.locator("#file")).to_be_focused()
        tab_to("example")
        expect(page.locator("#formula")).to_have_value(re.compile("zinc"))
        tab_to("run")
        expect(page.frame_locator("#report").locator("#answer")).to_contain_text(
            "zinc twice as high"
        )
        page.reload()
        expect(page.frame_locator("#report").locator("#answer")).to_contain_text(
            "zinc twice as high"
        )
