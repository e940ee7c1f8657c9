"""What the server does by itself: scores, indexes, looks for shifts, steers the canary and sends alerts."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from fieldlift.board import indexing
from fieldlift.errors import FieldliftError
from fieldlift.experiments import rollout
from fieldlift.ingest import Scorer
from fieldlift.launcher import steering
from fieldlift.monitor import watch, webhook

_DELIVERY = 1  # second between looks for alerts to send

log = logging.getLogger("fieldlift")


class _Chore:
    """Work that runs once at a time. A run that has yet to start serves everyone who asks meanwhile."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._run: Future[object] | None = None

    def do(self, work: Callable[[], object], patience: float | None) -> None:
        if self._run is None or self._run.running() or self._run.done():
            self._run = self._thread.submit(work)
        self._run.result(patience)


@dataclass
class Watch:
    scorer: Scorer
    every: float = 60  # seconds
    steers: str | None = None  # the experiment to act on
    webhook: str | None = field(default=None, repr=False)
    link: str | None = None
    _scoring: _Chore = field(default_factory=_Chore)
    _indexing: _Chore = field(default_factory=_Chore)
    _stopped: threading.Event = field(default_factory=threading.Event)

    @contextmanager
    def running(self) -> Iterator[None]:
        # Neither a slow webhook nor a long index may hold up a rollback, so each has a thread.
        for work, pause in ((self._look, self.every), (self.index, self.every), (self._deliver, _DELIVERY)):
            threading.Thread(target=_repeat, args=(work, pause, self._stopped), daemon=True).start()
        try:
            yield
        finally:
            self._stopped.set()

    def refresh(self, patience: float | None = None) -> None:
        """Scores what changed. Raises TimeoutError if that takes longer, and goes on with it."""
        self._scoring.do(self.scorer.refresh, patience)

    def index(self, patience: float | None = None) -> None:
        """As `refresh`, for the search index."""
        self._indexing.do(lambda: indexing.catch_up(self.scorer.store, stop=self._stopped.is_set), patience)

    def _look(self) -> None:
        self.refresh()
        if self.steers and (change := steering.apply(self.scorer, steering.look(self.scorer, self.steers))):
            log.info("%s New sessions get %s.", change.reason, rollout.format_weights(change.weights))
        for alert in watch.check(self.scorer):
            log.warning("%s", alert.text)

    def _deliver(self) -> None:
        if self.webhook:
            webhook.deliver(self.scorer.store, self.webhook, self.link)
            if (problem := self.scorer.store.setting(webhook.PROBLEM)) and webhook.waiting(self.scorer.store):
                raise FieldliftError(f"The webhook took no alert: {problem}.")


def _repeat(work: Callable[[], None], pause: float, stopped: threading.Event) -> None:
    said = None
    while not stopped.is_set():
        try:
            work()
            said = None
        except Exception as error:
            message = (
                str(error) if isinstance(error, FieldliftError) else f"{type(error).__name__}; report this."
            )
            if message != said and not stopped.is_set():
                log.error("The watch failed, and will try again: %s", message)
            said = message
        stopped.wait(pause)
