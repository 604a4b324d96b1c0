import os
import shutil

import pytest

from tests.browser.lab import Lab, browse, serve


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("The browser tests need chromium on the PATH.")
    with browse(chromium) as browser:
        yield browser


@pytest.fixture(scope="module")
def lab(tmp_path_factory, browser):
    with serve(tmp_path_factory.mktemp("jupyter")) as server:
        lab = Lab(browser, *server)
        lab.start()
        yield lab
