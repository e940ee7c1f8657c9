import os
import secrets
import shutil
from pathlib import Path

import pytest

from tests.agent.fixtures import interruptible, server  # noqa: F401
from tests.cluster.servers import AWS, Dask, seaweed
from tests.conftest import needs
from tests.evals.conftest import evaluate  # noqa: F401
from tests.logs import Claude, write


@pytest.fixture(autouse=True)
def dummy_keys(monkeypatch):
    """So that no client looks for credentials, or for a server, anywhere else."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in (AWS | {"AWS_ENDPOINT_URL": "http://127.0.0.1:1"}).items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def shared_dask(tmp_path_factory):
    with Dask(tmp_path_factory.mktemp("dask"), needs("bwrap")) as cluster:
        yield cluster


@pytest.fixture
def dask(shared_dask):
    """With two workers, whatever the last test did to them."""
    shared_dask.hire(2 - len(shared_dask.workers))
    return shared_dask


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with seaweed(needs("weed"), tmp_path_factory.mktemp("seaweed")) as client:
        yield client


class Prefix:
    """One test's part of the bucket."""

    def __init__(self, client):
        self.client, self.name = client, secrets.token_hex(4)
        self.url = f"s3://logs/{self.name}"

    def put(self, key, data, **options):
        self.client.put_object(Bucket="logs", Key=f"{self.name}/{key}", Body=data, **options)

    def fill(self, folder):
        for path in filter(Path.is_file, folder.rglob("*")):
            self.put(path.relative_to(folder).as_posix(), path.read_bytes())

    def copy(self, folder):
        for found in self.client.list_objects_v2(Bucket="logs", Prefix=f"{self.name}/").get("Contents", ()):
            (path := folder / found["Key"].partition("/")[2]).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(self.client.get_object(Bucket="logs", Key=found["Key"])["Body"].read())
        return folder


@pytest.fixture
def bucket(s3, dummy_keys, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.meta.endpoint_url)
    return Prefix(s3)


@pytest.fixture
def samples(home):
    """A log of every format, with its side files, and one with a subagent and a secret."""
    folder = shutil.copytree(Path(__file__).parents[1] / "readers/samples", home / "samples")
    main = Claude("m").user("Add a cart").bash("export API_TOKEN=Zq8fT3kLm29xW7vB4nR6").user("no, in Go")
    write(folder / "shop/m.jsonl", main.records)
    write(
        folder / "shop/m/subagents/agent-a.jsonl",
        Claude("m", isSidechain=True, agentId="a").user("Look").bash("ls").records,
    )
    return folder


def contents(run, store):
    """Every session, with its events and their labels."""
    rows = run("sessions", "--json", "--store", store).json
    return {row["id"]: run("show", "--json", "--store", store, "--", row["id"]).json for row in rows}
