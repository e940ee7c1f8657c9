"""The one thread that writes live sessions. Jobs that wait together share a transaction."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from fieldlift.errors import FieldliftError, StoreError
from fieldlift.experiments import routes
from fieldlift.experiments.routes import Route
from fieldlift.intake.saving import Saver
from fieldlift.monitor.alerts import Alert, raise_alert
from fieldlift.readers import Entry

QUEUE_BYTES = 128 * 2**20
_JOB_BYTES = 2048  # what a job costs besides its text
_BATCH_BYTES = 8 * 2**20
_GATHER = 0.02  # seconds for which jobs that nobody waits for may pile up
_SPACING = 0.3  # and between writes of them, since each write slows the requests that are passing
_RETRY = 1  # second between writes to a store that is down
_CLOSING = 10  # seconds that the last jobs get

log = logging.getLogger("fieldlift")


class BusyError(StoreError):
    """The queue is full."""


@dataclass
class Work:
    entries: list[Entry] = field(default_factory=list)
    routes: list[tuple[str, Route]] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    answer: Callable[[], Any] = dict  # asked once all this is stored


@dataclass
class _Job:
    make: Callable[[], Work]
    size: int
    done: Future[Any] | None = None  # None if nobody waits, and so nobody will send it again
    reads: bool = False  # it must see what was queued before it
    work: Work | None = None


class Writer:
    def __init__(
        self, saver: Saver, on_saved: Callable[[list[Entry]], Work], on_failure: Callable[[], None]
    ) -> None:
        self._saver, self._on_saved, self._on_failure = saver, on_saved, on_failure
        self._jobs: deque[_Job] = deque()
        self._lock, self._pending, self._urgent = threading.Lock(), threading.Event(), threading.Event()
        self._is_closing = False
        self.size = 0
        self.fault: str | None = None  # why the last write failed
        self._thread = threading.Thread(target=self._run, name="writer", daemon=True)
        self._thread.start()

    def ask(self, make: Callable[[], Work], size: int = 0, *, reads: bool = False) -> Future[Any]:
        """The work's answer, once it is stored. A failure is the caller's to retry."""
        done: Future[Any] = Future()
        if not self._add(_Job(make, size + _JOB_BYTES, done, reads), QUEUE_BYTES):
            raise BusyError("The queue to the store is full. Send the request again shortly.")
        self._urgent.set()
        return done

    def tell(self, make: Callable[[], Work], size: int = 0) -> bool:
        """Queues work that is kept until the store takes it. False if the queue is full.

        Work with no `size` gets more room, so that a gap can still be noted.
        """
        return self._add(_Job(make, size + _JOB_BYTES), QUEUE_BYTES if size else 2 * QUEUE_BYTES)

    def close(self) -> None:
        self._is_closing = True
        self._pending.set()
        self._urgent.set()
        self._thread.join(_CLOSING)
        if self.size:
            log.error("The store did not take the last requests, so they are not recorded.")

    def _add(self, job: _Job, limit: int) -> bool:
        with self._lock:
            if self.size + job.size > limit:
                return False
            self.size += job.size
            self._jobs.append(job)
        self._pending.set()
        return True

    def _run(self) -> None:
        next_write = 0.0
        while self._jobs or not self._is_closing:
            if not self._jobs:
                self._pending.wait()
            self._urgent.wait(_RETRY if self.fault else max(_GATHER, next_write - time.monotonic()))
            self._pending.clear()
            if not self._is_closing:
                self._urgent.clear()
            next_write, due = time.monotonic() + _SPACING, len(self._jobs)
            while due > 0 and (batch := self._take()):
                due -= len(batch)
                if not self._write(batch):
                    self._refuse_waiting()
                    if self._is_closing:
                        return
                    break

    def _take(self) -> list[_Job]:
        batch: list[_Job] = []
        size = 0
        with self._lock:
            while self._jobs and not (batch and (self._jobs[0].reads or size > _BATCH_BYTES)):
                batch.append(self._jobs.popleft())
                size += batch[-1].size
        return batch

    def _write(self, batch: list[_Job]) -> bool:
        """Stores the jobs and answers them. False if the store failed, which puts them back in the queue."""
        batch = [job for job in batch if self._make(job)]
        works = [job.work for job in batch if job.work]
        try:
            self._save(works)
        except StoreError as error:
            self._note_fault(error)
            self._on_failure()
            with self._lock:
                self._jobs.extendleft(reversed(batch))
            return False
        except Exception as error:  # one strange request must not cost the others theirs
            self._on_failure()
            if len(batch) > 1:
                return all([self._write([job]) for job in batch])  # noqa: C419
            self._finish(batch[0], error)
            return True
        try:
            self._save([self._on_saved([entry for work in works for entry in work.entries])])
        except Exception as error:
            _report(error)
        for job in batch:
            self._finish(job)
        return True

    def _make(self, job: _Job) -> bool:
        try:
            job.work = job.work or job.make()
        except Exception as error:
            if isinstance(error, StoreError):  # a job may read before it writes
                self._note_fault(error)
            self._finish(job, error)
        return job.work is not None

    def _note_fault(self, error: StoreError) -> None:
        if self.fault is None:
            log.error("%s", error)
        self.fault = str(error)

    def _save(self, works: Sequence[Work]) -> None:
        if any(work.entries or work.routes or work.alerts for work in works):
            entries = self._saver.prepare(entry for work in works for entry in work.entries)
            with self._saver.scorer.store.writing() as db:
                self._saver.append(db, entries)
                routes.save(db, (route for work in works for route in work.routes))
                for alert in (alert for work in works for alert in work.alerts):
                    raise_alert(db, alert)
            self.fault = None

    def _refuse_waiting(self) -> None:
        with self._lock:
            refused = [job for job in self._jobs if job.done]
            self._jobs = deque(job for job in self._jobs if not job.done)
        for job in refused:
            self._finish(job, StoreError("The store cannot be written to just now. Send the request again."))

    def _finish(self, job: _Job, error: Exception | None = None) -> None:
        with self._lock:
            self.size -= job.size
        if error and not (job.done and isinstance(error, FieldliftError)):
            _report(error)
        if job.done and job.done.set_running_or_notify_cancel():
            if error:
                job.done.set_exception(error)
            elif job.work:
                job.done.set_result(job.work.answer())


def _report(error: Exception) -> None:
    # Only our own messages are known to hold nobody's text.
    known = isinstance(error, FieldliftError)
    log.error(
        "A request was not recorded: %s", error if known else f"{type(error).__name__}; please report this."
    )
