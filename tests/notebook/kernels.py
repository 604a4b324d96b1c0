"""Real kernels, spoken to as JupyterLab does."""

import contextlib
import os
import re
import sys
from pathlib import Path

from jupyter_client import KernelManager

PATIENCE_SECONDS = 300
_ROOT = Path(__file__).parents[2]
_SETUP = """
import f3nb as f3
from tests.notebook.helpers import LOG, REQUESTS, Page
from tests.notebook.colleagues import old_button
%load_ext f3nb
e = f3.events("log", LOG, time="ts")
"""


class Kernel:
    def __init__(self, manager, client):
        self._manager, self._client = manager, client

    def restart(self):
        self._manager.restart_kernel()
        self.set_up()

    def interrupt(self):
        self._manager.interrupt_kernel()

    def set_up(self):
        self._client.wait_for_ready(PATIENCE_SECONDS)
        self.run(_SETUP)

    def send(self, cell, cell_id=None):
        """Starts a cell, and gives an iterator of what it prints."""
        content = {"code": cell, "silent": False, "allow_stdin": False}
        request = self._client.session.msg("execute_request", content, metadata={"cellId": cell_id})
        self._client.shell_channel.send(request)
        return self._printed(request["header"]["msg_id"])

    def run(self, cell, cell_id=None):
        return "".join(self.send(cell, cell_id))

    def completions(self, typed):
        """The last word, as each offer would leave it."""
        reply = self._client.complete(typed, reply=True, timeout=PATIENCE_SECONDS)["content"]
        return {re.split(r"[^\w=]", typed[: reply["cursor_start"]] + match)[-1] for match in reply["matches"]}

    def keep_view(self, name):
        """Binds `name` in the kernel to a Page of the newest view."""
        self.run(f"{name} = Page(list(get_ipython().meta['f3nb'].screen.panels)[-1])")

    def _printed(self, request_id):
        while True:
            message = self._client.get_iopub_msg(timeout=PATIENCE_SECONDS)
            kind, content = message["msg_type"], message["content"]
            if message["parent_header"].get("msg_id") != request_id:
                continue
            assert kind != "error", "\n".join(content["traceback"])
            if kind == "stream":
                yield content["text"]
            elif kind == "status" and content["execution_state"] == "idle":
                return


@contextlib.contextmanager
def kernel(folder, **variables):
    """A kernel in a folder of its own, with these environment variables."""
    folder.mkdir()
    manager = KernelManager(ip="127.0.0.1", connection_file=str(folder / "connection.json"))
    manager.kernel_spec.argv[0] = sys.executable
    variables |= {"PYTHONPATH": str(_ROOT), "IPYTHONDIR": str(folder / "ipython")}
    manager.start_kernel(cwd=str(folder), env=os.environ | variables)
    client = manager.client()
    try:
        client.start_channels()
        running = Kernel(manager, client)
        running.set_up()
        yield running
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
