"""A real Trino: a coordinator and a separate worker, with tables in memory."""

import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.databases import new_database, running, server_folder
from tests.support.network import free_port

JVM = """-Xmx1G
-XX:+UseG1GC
-XX:TieredStopAtLevel=1
-Djdk.attach.allowAttachSelf=true
-Duser.timezone=Asia/Tehran
"""


def _node(stack, home, port, coordinator_port):
    folder = stack.enter_context(server_folder())
    files = {
        "jvm.config": JVM,
        "node.properties": (
            f"node.environment=test\nnode.id=node{port}\nnode.bind-ip=127.0.0.1\nnode.internal-address=127.0.0.1\n"
        ),
        "config.properties": (
            f"coordinator={str(port == coordinator_port).lower()}\nhttp-server.http.port={port}\n"
            f"discovery.uri=http://127.0.0.1:{coordinator_port}\nplugin.dir={folder}/plugin\n"
            + "node-scheduler.include-coordinator=false\n"
            * (port == coordinator_port)
        ),
        "catalog/memory.properties": "connector.name=memory\n",
    }
    for name, text in files.items():
        (folder / "etc" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "etc" / name).write_text(text)
    # Loading only the one plugin that is used halves the start.
    (folder / "plugin").mkdir()
    (folder / "plugin" / "memory").symlink_to(home / "plugin" / "memory")
    start = [
        sys.executable,
        home / "bin" / "launcher.py",
        "run",
        f"--etc-dir={folder}/etc",
        f"--data-dir={folder}/data",
    ]
    return start, folder


@pytest.fixture(scope="session")
def trino_server():
    launcher = shutil.which("trino-server")
    assert launcher, "trino-server is not on the PATH. Run scripts/test-trino.sh."
    home, port = Path(launcher).parents[1] / "opt" / "trino-server", free_port()
    url = f"trino://daybreak@127.0.0.1:{port}/memory/default"
    with ExitStack() as stack:
        # The coordinator runs no query itself, so it answers only once the worker has joined.
        stack.enter_context(running(*_node(stack, home, free_port(), port), None, account=None))
        stack.enter_context(running(*_node(stack, home, port, port), url, account=None))
        yield url


@pytest.fixture
def trino_url(trino_server):
    """An empty schema."""
    return new_database(trino_server, "schema")
