"""A Dask cluster as an executor. Its workers share neither files nor settings with this process."""

import asyncio
import logging
import os
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from functools import cache, partial
from hashlib import blake2b
from importlib import metadata
from pathlib import Path
from typing import Any

from fieldlift import redact
from fieldlift.errors import InputError
from fieldlift.ingest.workers import ClusterError, Remote

CONNECTING = 5.0  # seconds for a scheduler to answer at first
SILENCE = 30.0  # and later, when it is busy
VACANCY = 15.0  # for a worker to appear

_LOOK = 0.5  # seconds between looks at the scheduler
_IN_FLIGHT = 256 * 2**20  # bytes of jobs that were sent and are not done
_LIBRARIES = ("genai-prices", "tree-sitter-bash")  # whose versions change costs and verdicts
_AGAIN = "Nothing is lost: run the command again, and it goes on from here."
_SETTINGS = {
    "distributed.admin.large-graph-warning-threshold": 2**40,  # the logs travel in the tasks
    "distributed.comm.timeouts.connect": "5s",
}

_key_turn, _key_users = threading.Condition(), list[str]()  # on a worker


class Cluster(Remote):
    """Dask would wait for ever for a worker, or for a scheduler that fell silent. This gives up."""

    def __init__(self, address: str) -> None:
        self._address, self._client = address, _connected(address)
        self._run, self._changed = _runner(), threading.Condition()
        self._open: dict[Future[Any], int] = {}  # with each job's size
        self._failure: ClusterError | None = None
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        # As bytes, so that neither the scheduler nor a worker needs fieldlift to take the task.
        job, future = pickle.dumps(partial(fn, *args, **kwargs)), Future[Any]()
        with self._changed:
            self._changed.wait_for(lambda: sum(self._open.values()) < _IN_FLIGHT)
            if self._failure:
                raise self._failure
            if self._client.status != "running":
                raise self._lost()
            task = self._client.submit(self._run, edition(), redact.key(), job, pure=False)
            self._open[future] = len(job)
        # Not by Dask's own callbacks: their one thread would wait for ever on a client that has closed.
        self._client.loop.add_callback(self._settle, future, task)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """The scheduler drops the tasks of a client that has left."""
        self._closed.set()
        with suppress(OSError):
            self._client.close(timeout=CONNECTING)

    async def _settle(self, future: Future[Any], task: Any) -> None:
        with suppress(InvalidStateError):  # it was given up meanwhile
            try:
                worker, refusal, answer = await task
                if refusal:
                    future.set_exception(ClusterError(f"On the Dask worker {worker}: {refusal}"))
                else:
                    future.set_result(pickle.loads(answer))
            except BaseException as error:
                future.set_exception(self._explained(task, error))
        with self._changed:
            self._open.pop(future, None)
            self._changed.notify_all()

    def _explained(self, task: Any, error: BaseException) -> ClusterError:
        from distributed import KilledWorker

        if isinstance(error, KilledWorker):
            return ClusterError(f"One job killed several Dask workers, perhaps for lack of memory. {_AGAIN}")
        if task.status == "error":
            return ClusterError(f"A job failed on a Dask worker: {error!r}. See the worker's log. {_AGAIN}")
        return self._lost()

    def _lost(self) -> ClusterError:
        return ClusterError(f"The Dask scheduler at {self._address} was lost. Start it again. {_AGAIN}")

    def _watch(self) -> None:
        staffed = time.monotonic()
        while not self._closed.wait(_LOOK):
            try:
                if self._client.sync(self._client.scheduler.ncores, callback_timeout=SILENCE):
                    staffed = time.monotonic()
            except Exception:
                return self._give_up(self._lost())
            if self._open and time.monotonic() - staffed > VACANCY:
                remedy = f"Start some with `dask worker {self._address}`. {_AGAIN}"
                return self._give_up(
                    ClusterError(f"The Dask scheduler at {self._address} has no workers. {remedy}")
                )
        return None

    def _give_up(self, failure: ClusterError) -> None:
        with self._changed:
            self._failure = failure
            while self._open:
                with suppress(InvalidStateError):
                    self._open.popitem()[0].set_exception(failure)
            self._changed.notify_all()


class Abandonment(threading.Event):
    """On a worker: whether the client has stopped waiting for this thread's job."""

    def __init__(self) -> None:
        from distributed import get_worker

        super().__init__()
        self._worker = get_worker()
        self._key = self._worker.get_current_task()

    def is_set(self) -> bool:
        task = self._worker.state.tasks.get(self._key)
        return task is None or task.state == "cancelled"


@cache
def edition() -> str:
    """Differs between two installations that might answer differently, even under one version number."""
    package, digest = Path(__file__).parents[1], blake2b(digest_size=4)
    for path in sorted(package.rglob("*"), key=lambda path: path.parts):
        if path.suffix in (".py", ".npz", ".txt"):
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    libraries = ", ".join(f"{name} {metadata.version(name)}" for name in _LIBRARIES)
    return f"fieldlift {metadata.version('fieldlift')} (code {digest.hexdigest()}, {libraries})"


@contextmanager
def redacting_by(key: str) -> Iterator[None]:
    """On a worker. The key is the whole process's, so two people's jobs take turns."""
    with _key_turn:
        _key_turn.wait_for(lambda: not _key_users or key in _key_users)
        _key_users.append(key)
        os.environ[redact.KEY_VARIABLE] = key
    try:
        yield
    finally:
        with _key_turn:
            _key_users.pop()
            _key_turn.notify_all()


def _connected(address: str) -> Any:
    try:
        import dask.config
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs an extra. In the clone, run: pip install ".[cluster]"') from None
    # Dask logs a traceback for each fault that is told here in a sentence.
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    dask.config.set(_SETTINGS)
    example = "as `dask scheduler` prints it, such as tcp://10.0.0.5:8786"
    if not address.strip():
        raise InputError(f"An empty --scheduler cannot be used. Give the address {example}.")
    try:
        if asyncio.run(_kind_at(address)) != "Scheduler":
            raise ValueError("it is a worker")
        return Client(address, timeout=CONNECTING, set_as_default=False)  # type: ignore[no-untyped-call]
    except OSError:
        raise ClusterError(
            f"No Dask scheduler answers at {address}. Check that it runs, and give its address {example}."
        ) from None
    except Exception as error:
        raise ClusterError(
            f"'{address}' cannot be used as a Dask scheduler ({error}). Give the address {example}."
        ) from None


async def _kind_at(address: str) -> Any:
    """Asked first, since a client waits for ever on a port that is open but silent, and fails untidily."""
    from distributed import Security, rpc

    security = Security().get_connection_args("client")  # type: ignore[no-untyped-call]
    async with asyncio.timeout(CONNECTING), rpc(address, connection_args=security) as peer:  # type: ignore[no-untyped-call]
        return (await peer.identity())["type"]


def _runner() -> Callable[[str, str, bytes], tuple[str, str, bytes]]:
    """An inner function travels as code, so it runs on a worker with any fieldlift or none."""

    def fieldlift(wanted: str, key: str, job: bytes) -> tuple[str, str, bytes]:
        """The worker's address, why it could not do the job, and the answer."""
        from distributed import get_worker

        worker, remedy = get_worker().address, f"Install {wanted} there, and start the worker again."
        try:
            from fieldlift.errors import FieldliftError
            from fieldlift.ingest.cluster import edition, redacting_by
        except ImportError as error:
            return worker, f"fieldlift is missing or too old ({error}). {remedy}", b""
        if edition() != wanted:
            return worker, f"it runs another version, {edition()}. {remedy}", b""
        try:
            with redacting_by(key):
                return worker, "", pickle.dumps(pickle.loads(job)())
        except (FieldliftError, OSError) as error:
            return worker, str(error), b""

    return fieldlift
