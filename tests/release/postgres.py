"""A throwaway PostgreSQL cluster on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

PASSWORD = "open-sesame"


def find_binaries():
    on_path = shutil.which("initdb")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name))
    return Path(on_path).parent if on_path else next((p for p in debian[::-1] if (p / "initdb").exists()), None)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def cluster(binaries):
    """Gives the cluster's URL."""
    # Not pytest's own folder, which only its user may enter: PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="f3nb-postgres-") as name:
        folder, port = Path(name), free_port()
        user = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        (folder / "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
            shutil.chown(folder / "password", user)

        def run(program, *arguments):
            done = subprocess.run(
                [binaries / program, "-D", "data", *arguments], cwd=folder, user=user, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stdout + done.stderr

        run("initdb", "-U", "f3nb", "--pwfile=password", "--auth=password", "--no-sync", "-E", "UTF8", "--no-locale")
        settings = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=off"
        run("pg_ctl", "-l", "log", "-o", f"{settings} -c max_connections=300", "start")
        try:
            yield f"postgresql://f3nb:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
