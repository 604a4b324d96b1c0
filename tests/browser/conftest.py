import os
import shutil

import pytest

from tests.browser.lab import Lab, browse, serve


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("The browser tests need chromium on the PATH.")
    with serve(tmp_path_factory.mktemp("jupyter")) as server, browse(chromium) as browser:
        lab = Lab(browser, *server)
        lab.start()
        yield lab
