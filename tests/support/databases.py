"""Throwaway real PostgreSQL, MariaDB and MySQL servers, started from the installed binaries on free loopback ports."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
import sqlalchemy

from tests.support.network import eventually, free_port

# Neither server runs as root, so root's tests hand them to an unprivileged account.
ACCOUNT = "nobody" if os.geteuid() == 0 else None


def program(name, package):
    """Debian keeps server programs off the PATH."""
    folders = [os.environ["PATH"], "/usr/sbin", *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1])]
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return found
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return stop(f"{name} is not installed. It comes with {package}.")


def execute(url, *statements):
    """Run statements as they are, each committed. Returns the last one's rows."""
    engine = sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sqlalchemy.NullPool)
    with engine.connect().execution_options(no_parameters=True) as connection:
        for statement in statements:
            result = connection.exec_driver_sql(statement)
            rows = result.fetchall() if result.returns_rows else []
    return rows


@contextmanager
def server_folder():
    """Outside pytest's own temporary folder, which other accounts cannot enter."""
    with tempfile.TemporaryDirectory(prefix="daybreak-") as folder:
        if ACCOUNT:
            shutil.chown(folder, ACCOUNT)
        yield Path(folder)


@contextmanager
def running(command, folder, url, stop=signal.SIGTERM, account=ACCOUNT):
    """Start a server, and wait until it answers at `url`, if it has one."""
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=folder, user=account, stdout=output, stderr=output)
    try:
        eventually(lambda: server.poll() is not None or url is None or answers(url))
        assert server.poll() is None, log.read_text()
        yield url
    finally:
        server.send_signal(stop)
        server.wait()


def answers(url):
    try:
        return bool(execute(url, "select 1"))
    except sqlalchemy.exc.DBAPIError:
        return False


def new_database(server, kind="database"):
    name = f"test_{uuid.uuid4().hex}"
    execute(server, f"create {kind} {name}")
    return f"{server.rpartition('/')[0]}/{name}"


@contextmanager
def postgres():
    initdb, server, port = program("initdb", "postgresql"), program("postgres", "postgresql"), free_port()
    with server_folder() as folder:
        create = [initdb, "-D", "data", "-U", "daybreak", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(create, cwd=folder, user=ACCOUNT, check=True, capture_output=True)
        # The server's own zone is an odd one, to show that nothing depends on it.
        start = [server, "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F", "--timezone=Asia/Tehran"]
        with running(start, folder, f"postgresql://daybreak@127.0.0.1:{port}/postgres", signal.SIGINT) as url:
            yield url


@pytest.fixture(scope="session")
def postgres_server():
    with postgres() as url:
        yield url


@pytest.fixture(scope="session")
def mariadb_server():
    mariadbd, port = program("mariadbd", "mariadb-server"), free_port()
    with server_folder() as folder:
        start = [
            *(mariadbd, "--no-defaults", f"--datadir={folder}", f"--socket={folder}/socket", "--skip-grant-tables"),
            *("--bind-address=127.0.0.1", f"--port={port}", "--character-set-server=utf8mb4"),
            *("--default-time-zone=+03:30", "--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"),
        ]
        with running(start, folder, f"mysql+pymysql://daybreak@127.0.0.1:{port}/") as url:
            yield url


@pytest.fixture(scope="session")
def mysql_server():
    """Its account has a password and it offers no TLS, so signing in takes the driver's RSA support."""
    assert "MYSQLD" in os.environ, "MYSQLD does not name MySQL's server. Run scripts/test-mysql.sh."
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="daybreak-") as folder:
        server = [os.environ["MYSQLD"], "--no-defaults", f"--datadir={folder}/data", *["--user=root"] * bool(ACCOUNT)]
        subprocess.run([*server, "--initialize-insecure"], check=True, capture_output=True)
        Path(folder, "init.sql").write_text(
            "create user daybreak identified by 'hunter22';\ngrant all on *.* to daybreak;\n"
        )
        start = [
            *(*server, f"--socket={folder}/socket", f"--init-file={folder}/init.sql", "--mysqlx=off", "--tls-version="),
            *("--bind-address=127.0.0.1", f"--port={port}", "--default-time-zone=+03:30", "--skip-log-bin"),
            "--innodb-flush-log-at-trx-commit=0",
        ]
        with running(start, Path(folder), f"mysql+pymysql://daybreak:hunter22@127.0.0.1:{port}/", account=None) as url:
            yield url


@pytest.fixture
def mysql_url(mysql_server):
    """An empty MySQL database."""
    return new_database(mysql_server)


@pytest.fixture
def postgres_url(postgres_server):
    """An empty PostgreSQL database."""
    return new_database(postgres_server)


@pytest.fixture
def mariadb_url(mariadb_server):
    """An empty MariaDB database."""
    return new_database(mariadb_server)
