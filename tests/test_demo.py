"""The demo page in headless Chromium. FSRE_SCREENSHOT names a file for the README's picture."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress

import pytest
from helpers import BIN
from selenium import webdriver
from selenium.common import TimeoutException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="needs chromium and chromedriver")]


@pytest.fixture(scope="module")
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        number = free.getsockname()[1]
    with subprocess.Popen([BIN / "fsre", "demo", "--port", str(number)]) as process:
        while process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", number)) == 0:
                    break
            time.sleep(0.2)
        yield number
        process.kill()


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-sync"]
    flags += [
        "disable-component-update",
        "window-size=1280,950",
        "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        driver.implicitly_wait(30)
        yield driver


def wait_for(browser, name, words):
    with suppress(TimeoutException):
        WebDriverWait(browser, 20).until(lambda _: words in browser.find_element(By.ID, name).text)
    assert words in (shown := browser.find_element(By.ID, name).text)
    return shown


def test_it_opens_with_a_working_example(browser, port):
    browser.get(f"http://127.0.0.1:{port}")
    shown = wait_for(browser, "result", "3 relation(s)")
    assert all(words in shown for words in ("acquired", "founded by", "based in", "Nearest example", "%"))
    assert browser.execute_script("return window.gradio_config.analytics_enabled") is False
    wait_for(browser, "support", "Norvane")
    if os.environ.get("FSRE_SCREENSHOT"):
        browser.save_screenshot(os.environ["FSRE_SCREENSHOT"])


def test_uploads_and_text_stay_text_and_stay_with_their_visitor(browser, port, tmp_path):
    browser.get(f"http://127.0.0.1:{port}")
    for content, name, words in (
        ("text,label\nno markers,x\n", "result", "result.csv, line 2"),
        ("text,label\n<e1>Oda Marsk</e1> was born in <e2>Bergen</e2>.,<i>born in</i>\n", "support", "Bergen"),
    ):
        (upload := tmp_path / f"{name}.csv").write_text(content)
        browser.find_element(By.CSS_SELECTOR, "input[type=file]").send_keys(str(upload))
        wait_for(browser, name, words)
    box = browser.find_element(By.CSS_SELECTOR, "#text textarea")
    box.clear()
    box.send_keys(
        "Mira Oakhurst was born in Rotterdam. Then <img src=x onerror=\"document.title='ran'\"> ${7*7} {{7*7}}"
    )
    browser.find_element(By.ID, "find").click()
    shown = wait_for(browser, "result", "<i>born in</i>")
    assert "<img src=x" in shown and "${7*7} {{7*7}}" in shown and browser.title == "fsre"

    browser.switch_to.new_window("tab")
    browser.get(f"http://127.0.0.1:{port}")
    assert "born in" not in wait_for(browser, "result", "3 relation(s)") + wait_for(browser, "support", "Norvane")
