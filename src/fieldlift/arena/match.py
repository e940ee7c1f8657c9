"""One task, and the one or two hidden models that work on it."""

import threading
import time
from collections.abc import Sequence

from msgspec.structs import replace

from fieldlift.arena.pulse import Pulse
from fieldlift.arena.seat import Action, OutOfTurn
from fieldlift.arena.side import Side
from fieldlift.arena.views import ENDINGS, View
from fieldlift.arena.workspace import OutputFile
from fieldlift.errors import InputError
from fieldlift.store import Store, ref, votes
from fieldlift.store.votes import Ending, Record, Vote

SIDES = ("a", "b")


class Match:
    def __init__(self, record: Record, task: str, sides: Sequence[Side], pulse: Pulse, store: Store) -> None:
        self.record, self.task, self.sides, self.pulse = record, task, sides, pulse
        self.is_over = False  # it has ended and is stored, so the names may be shown
        self._store, self._closing = store, threading.Lock()

    @property
    def can_vote(self) -> bool:
        """A battle in which an endpoint failed takes no vote, since the vote would be on that."""
        done = all(side.seat.state in ("waiting", "stopped", "answered") for side in self.sides)
        return done and len(self.sides) == 2 and not self.record.ending

    @property
    def has_failed(self) -> bool:
        return all(side.seat.state == "failed" for side in self.sides)

    @property
    def idle(self) -> float:
        """The seconds since anything happened. A page that only looks on does not keep a match alive."""
        is_working = not self.is_over and any(side.seat.state == "working" for side in self.sides)
        return 0 if is_working else time.monotonic() - self.pulse.last

    def view(self, skip: Sequence[int] = ()) -> View:
        """Without as many of each side's entries as `skip` says, until the end shows them all afresh."""
        with self.pulse.lock:
            counts = [*(() if self.is_over else skip), 0, 0]
            sides = [side.view(n, is_over=self.is_over) for side, n in zip(self.sides, counts, strict=False)]
            view = View(self.record.id, sides, self.pulse.version, self.can_vote)
            if not (self.is_over and (ending := self.record.ending)):
                return view
            return replace(view, ending=ending, note=ENDINGS[ending], vote=self.record.vote)

    def file(self, side: str, number: int) -> OutputFile | None:
        results = self._side(side).results
        return (results.exact if self.is_over else results.blind).get(number)

    def act(self, side: str, action: Action, text: str = "") -> None:
        self._side(side).seat.act(action, text)
        if action in ("yes", "no") and len(self.sides) == 1:
            self.end("answered")

    def vote(self, vote: Vote) -> None:
        with self.pulse.lock:
            if not self.can_vote:
                raise OutOfTurn(
                    "A battle takes one vote, once both models have finished and unless an endpoint failed. "
                    "Look at the match again."
                )
            self._stop("voted", vote)
        self.end("voted")

    def end(self, ending: Ending) -> None:
        """Frees the sandboxes, and stores it all. The first ending stands. After a StoreError, call again."""
        self._stop(ending)
        with self._closing:
            if self.is_over:
                return
            for name, side in zip(SIDES, self.sides, strict=False):
                side.join()
                with side.transcript.saving():
                    known = {f"session_{name}": ref(side.transcript.id), f"model_{name}": side.model}
                    self.record = replace(self.record, **known)
            with self._store.writing() as db:
                votes.save(db, self.record)
            with self.pulse.changing():
                self.is_over = True

    def _stop(self, ending: Ending, vote: Vote | None = None) -> None:
        with self.pulse.lock:
            if not self.record.ending:
                self.record = replace(self.record, ending=ending, vote=vote)
                for side in self.sides:
                    side.seat.end()

    def _side(self, name: str) -> Side:
        if name not in (names := SIDES[: len(self.sides)]):
            raise InputError(f"The match has no such side. Give {' or '.join(names)}.")
        return self.sides[SIDES.index(name)]
