"""A real PostgreSQL on loopback, and a look into a store of either kind."""

import os
import resource
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import psycopg
import sqlalchemy as sa

from fieldlift.store import Store, schema
from tests.servers import eventually, free_port

PASSWORD = "s3same-0pens"
_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "fsync": "off",
    "full_page_writes": "off",
    "shared_buffers": "32MB",
}


def postgres_program():
    """Debian keeps it off the PATH."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    return shutil.which("postgres") or str(installed[-1] if installed else "postgres")


class Postgres:
    """Its databases belong to a plain user with a password, and sort text as English does."""

    def __init__(self, program):
        self.program, self.port, self._numbers = Path(program).resolve(), free_port(), count()
        # It refuses to run as root, and another user cannot enter pytest's folders.
        self._owner = {"user": "nobody"} if os.geteuid() == 0 else {}
        self.folder = Path(tempfile.mkdtemp(prefix="fieldlift-postgres-"))
        if self._owner:
            shutil.chown(self.folder, "nobody")
        options = (
            "-D data -U admin -N -E UTF8 --locale C --locale-provider icu --icu-locale en --wal-segsize 1"
        )
        initdb = [self.program.with_name("initdb"), *options.split()]
        subprocess.run(initdb, cwd=self.folder, check=True, capture_output=True, **self._owner)
        methods = {"admin": "trust", "barred": "reject", "all": "scram-sha-256"}
        rules = "".join(f"host all {user} 127.0.0.1/32 {method}\n" for user, method in methods.items())
        (self.folder / "data/pg_hba.conf").write_text(rules)
        self.start()
        self.admin(f"CREATE ROLE team LOGIN PASSWORD '{PASSWORD}'")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder)

    def start(self, file_size=None):
        """`file_size` is the most bytes that it may write into any one file."""
        settings = [f"--{name}={value}" for name, value in (_SETTINGS | {"port": self.port}).items()]
        self._process = subprocess.Popen(
            [self.program, "-D", "data", *settings],
            cwd=self.folder,
            stderr=subprocess.DEVNULL,
            preexec_fn=file_size and (lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (file_size,) * 2)),
            **self._owner,
        )
        eventually(self._answers)

    def stop(self, how=signal.SIGINT):
        """SIGQUIT is a crash."""
        self._process.send_signal(how)
        self._process.wait()

    def database(self, options=""):
        """The URL of a new one."""
        name = f"test{next(self._numbers)}"
        self.admin(f"CREATE DATABASE {name} OWNER team STRATEGY file_copy {options}")
        return f"postgresql://team:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def drop(self, url):
        self.admin(f"DROP DATABASE {url.rpartition('/')[2]} (FORCE)")

    def admin(self, statement, url="/postgres"):
        name = url.rpartition("/")[2]
        with psycopg.connect(
            host="127.0.0.1", port=self.port, user="admin", dbname=name, autocommit=True
        ) as db:
            result = db.execute(statement)
            return result.fetchall() if result.description else None

    def files(self, url):
        """The bytes of the database's tables, indexes and catalogues."""
        self.admin("CHECKPOINT")
        [(number,)] = self.admin("SELECT oid FROM pg_database WHERE datname = current_database()", url)
        return b"".join(file.read_bytes() for file in (self.folder / f"data/base/{number}").iterdir())

    def _answers(self):
        assert self._process.poll() is None, "PostgreSQL did not start"
        with suppress(psycopg.OperationalError):
            return self.admin("SELECT 1")


def contents(location):
    """Every table's rows. They are written out, so that the order of JSON's keys counts too."""
    with Store(location) as store, store.reading() as db:
        return {
            name: sorted(map(ascii, map(tuple, db.execute(sa.select(table)))))
            for name, table in schema.metadata.tables.items()
        }
