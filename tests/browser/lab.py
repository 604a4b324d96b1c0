"""A real JupyterLab, started by `f3nb lab` and driven through Chromium."""

import contextlib
import json
import os
import secrets
import subprocess
import sys
import time

import nbformat
from playwright.sync_api import expect, sync_playwright

PATIENCE_SECONDS = 120
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}


@contextlib.contextmanager
def serve(home):
    """Gives the server's folder, address and token. Everything that Jupyter writes stays under `home`."""
    folder, token = home / "work", secrets.token_hex(16)
    folder.mkdir(parents=True)
    for plugin, settings in SETTINGS.items():
        path = home / "config/lab/user-settings/@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(settings))
    places = {"JUPYTER_CONFIG_DIR": "config", "JUPYTER_DATA_DIR": "data", "JUPYTER_RUNTIME_DIR": "run"}
    environment = os.environ | {name: str(home / place) for name, place in places.items()}
    environment |= {"IPYTHONDIR": str(home / "ipython"), "JUPYTER_TOKEN": token}
    flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--LabApp.expose_app_in_browser=True"]
    flags += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate", "--LabApp.news_url=None"]
    flags += ["--LabApp.extension_manager=readonly", "--ServerApp.jpserver_extensions=jupyter_lsp=False"]
    with (home / "lab.log").open("w") as log:
        command = [sys.executable, "-m", "f3nb", "lab", *flags]
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while "is running at" not in (logged := (home / "lab.log").read_text()):
            assert server.poll() is None, logged
            assert time.monotonic() < deadline, logged
            time.sleep(0.1)
        port = json.loads(next((home / "run").glob("jpserver-*.json")).read_text())["port"]
        yield folder, f"http://127.0.0.1:{port}", token
    finally:
        server.terminate()
        server.wait(PATIENCE_SECONDS)


@contextlib.contextmanager
def browse(chromium):
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


def press(view, name):
    view.get_by_role("button", name=name, exact=True).first.click()


def tab(view, name):
    view.get_by_role("tab", name=name).click()
    expect(view.get_by_role("tab", name=name)).to_have_attribute("aria-selected", "true")


class Lab:
    def __init__(self, browser, folder, address, token, **page_options):
        self.folder, self.address, self._token = folder, address, token
        self.page = browser.new_page(**{"viewport": {"width": 1280, "height": 1100}, **page_options})
        self.page.set_default_timeout(PATIENCE_SECONDS * 1000)
        self.outside_requests = []
        self.page.route(lambda url: url.startswith("http") and not url.startswith(address), self._refuse)

    def start(self, path=""):
        self.page.goto(f"{self.address}/{path}?token={self._token}")
        self.page.wait_for_function("window.jupyterapp")
        self.page.evaluate("jupyterapp.restored.then(() => null)")
        self.page.locator(".jp-Notebook .jp-Cell:visible").first.wait_for()

    def command(self, name, **arguments):
        self.page.evaluate(
            "([name, args]) => jupyterapp.commands.execute(name, args).then(() => null)", [name, arguments]
        )

    def create(self, name, cells):
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
        notebook.metadata["kernelspec"] = kernel
        nbformat.write(notebook, self.folder / name)
        self.open(name)

    def open(self, name, *, kernel=True):
        preference = {} if kernel else {"kernelPreference": {"shouldStart": False, "canStart": False}}
        self.page.evaluate(
            """async args => {
                window.notebook = await jupyterapp.commands.execute("docmanager:open", args);
                await notebook.context.ready;
                await notebook.sessionContext.ready;
            }""",
            {"path": name, **preference},
        )
        if kernel:
            self.page.wait_for_function("notebook.sessionContext.session?.kernel?.status === 'idle'")

    def close(self):
        """Saves the notebook, ends its kernel and closes it."""
        self.page.evaluate(
            """async () => {
                await notebook.context.save();
                await notebook.sessionContext.shutdown();
                notebook.dispose();
            }"""
        )

    def cell(self, index):
        return self.page.locator(f"#{self.page.evaluate('notebook.id')} .jp-Cell").nth(index)

    def run(self, index, source=None):
        """Runs a cell, with new text if there is any, and gives it."""
        self.start_cell(index, source)
        self.page.evaluate("running.then(() => null)")
        return self.cell(index)

    def start_cell(self, index, source=None):
        self.page.evaluate(
            """([index, source]) => {
                notebook.content.activeCellIndex = index;
                if (source !== null) notebook.content.activeCell.model.sharedModel.setSource(source);
                window.running = jupyterapp.commands.execute("notebook:run-cell");
            }""",
            [index, source],
        )

    def panel(self, index, source=None):
        """Runs a cell that shows a view, and gives its widget."""
        panel = self.run(index, source).locator(".f3-live-panel")
        panel.wait_for()
        return panel

    def reload(self, name):
        """Saves the notebook and loads the page again. Its kernel runs on."""
        self.page.evaluate("notebook.context.save()")
        # The root would open the quickstart too, at any later moment, and over this notebook.
        self.start(f"lab/tree/{name}")
        self.open(name)

    def theme(self, name):
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        self.page.wait_for_selector(f'body[data-jp-theme-name="JupyterLab {name}"]', state="attached")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def _refuse(self, route):
        self.outside_requests.append(route.request.url)
        route.abort()
