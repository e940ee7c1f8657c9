"""Spreading jobs over cores or machines. Results come back in order, so the store is the same."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from fieldlift import runtime
from fieldlift.errors import FieldliftError

T = TypeVar("T")

# Given the most workers that there is work for, an executor; or None, to work in this process.
Pool = Callable[[int], Executor | None]

_MOST = 8  # more would only wait for the one process that writes
_AHEAD = 64  # jobs handed out beyond the one whose result is next

_started: list[Executor | None] = []  # by `start_early`


class Remote(Executor):
    """An executor whose workers may be on other machines."""


class ClusterError(FieldliftError):
    """The scheduler or a worker failed, which says nothing about the job."""


@dataclass(frozen=True)
class Here:
    """A job that this process must do itself."""

    job: Any


def no_pool(most: int) -> None:
    return None


def start_early(prepare: Callable[[], None]) -> None:
    """Starts the next `processes` now, so that they `prepare` while this process sets itself up."""
    _started.append(_start(_MOST, prepare))


def processes(most: int) -> Executor | None:
    """A process for each core."""
    executor = _started.pop() if _started else _start(most)
    if executor and most < 2:
        executor.shutdown()
        return None
    return executor


def _start(most: int, prepare: Callable[[], None] | None = None) -> Executor | None:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if (count := min(most, cores, _MOST)) < 2:
        return None
    # Forking saves half a second, but is unsafe beside threads, and NumPy starts its own.
    can_fork = sys.platform == "linux" and threading.active_count() == 1 and "numpy" not in sys.modules
    context = multiprocessing.get_context("fork" if can_fork else "spawn")
    gc.freeze()  # what is loaded by now stays, so neither a worker nor the exit need look through it
    try:
        executor = ProcessPoolExecutor(count, context, _become_worker, (prepare,))
        executor.submit(int)  # it forks now, before a progress bar starts its thread
    except (OSError, NotImplementedError):  # some sandboxes allow no semaphores
        return None
    return executor


def at_scheduler(address: str | None, otherwise: Pool = no_pool) -> Pool:
    """The workers of a Dask scheduler, if one is named."""
    if address is None:
        return otherwise
    from fieldlift.ingest.cluster import Cluster

    return lambda most: Cluster(address)


@dataclass(frozen=True)
class Workers:
    executor: Executor | None = None

    @property
    def are_remote(self) -> bool:
        return isinstance(self.executor, Remote)

    def each(self, work: Callable[[Any], Iterable[T]], jobs: Iterable[Any]) -> Iterator[T]:
        """Everything that `work` yields for each job in turn."""
        waiting: deque[Callable[[], Iterable[T]]] = deque()
        try:
            for job in jobs:
                if self.executor is None:
                    yield from work(job)
                    continue
                if isinstance(job, Here):
                    waiting.append(partial(work, job.job))
                else:
                    waiting.append(self.executor.submit(_all, work, job).result)
                if len(waiting) > _AHEAD:
                    yield from waiting.popleft()()
            while waiting:
                yield from waiting.popleft()()
        except BrokenExecutor:
            raise FieldliftError(
                "A worker process was killed, perhaps for lack of memory. "
                "Nothing is lost: run the command again, and it goes on from here."
            ) from None


@contextmanager
def hired(pool: Pool, most: int) -> Iterator[Workers]:
    executor = pool(most)
    try:
        yield Workers(executor)
    finally:
        if executor:
            executor.shutdown(cancel_futures=True)


def _all(work: Callable[[Any], Iterable[T]], job: Any) -> list[T]:
    return list(work(job))


def _become_worker(prepare: Callable[[], None] | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, and without a traceback
    runtime.keep_numpy_to_one_thread()
    runtime.collect_garbage_rarely()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if prepare:
        prepare()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
