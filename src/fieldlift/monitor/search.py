"""Finds where a run of sessions turned worse, and which of them did."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fieldlift.monitor.stream import SYMPTOMS, Scope, Stream, Symptom
from fieldlift.stats import shifts
from fieldlift.stats.sample import Floats, Ints, Mask

# Lengths are in sessions, and evidence is a log likelihood ratio.
LEAST_PAST = 50
STEP = 5
_LENGTHS = np.array([10, 20, 30, 45, 65, 90, 120, 145, 170, 200, 240, 300, 400, 550, 750, 1000])
_BAR, _GROWTH = 1.5, 1.15  # set by simulation, for about one false alert in three months
_FAVOURED = 200  # the length that gets most of the allowance for false alerts
_HINDSIGHT = 300  # sessions on either side of an alarm's stretch that help to date it and name its cause
_OTHERS_AGREE = 3, 8  # half the evidence, within these bounds, must be left without any one person
_SUSPECT = 1.5  # the evidence that something new is spared, since its onset needs no searching for
_COINCIDENCE = np.log(1000)  # a shift is this much likelier to start with a release than at another step
_LASTING = np.log(100)  # and to go on than to have ended at any one step
_RIVAL = 0.2  # a cause at least this likely, against the likeliest, is named too


@dataclass(frozen=True)
class Finding:
    symptom: Symptom
    scope: Scope
    rows: Ints  # of the stream: the scope's sessions that show it
    alarm: int  # the row at which there was first enough evidence
    chance: float  # of the scope, among all that were weighed
    rivals: list[Scope]
    is_new: bool  # the scope first appeared at the onset
    sole_model: str | None  # where no other was in use
    before: float
    after: float

    @property
    def factor(self) -> float:
        """How many times worse."""
        return float((max(self.after, 1e-9) / max(self.before, 1e-9)) ** self.symptom.worse)


class Search:
    """Among `rows` of the stream, for shifts that start no earlier than position `floor` of those."""

    def __init__(self, stream: Stream, rows: Ints, floor: int) -> None:
        self.stream, self.rows, self.floor = stream, rows, max(floor, LEAST_PAST)
        self.cell = stream.cell[rows]
        self.members = stream.sets[:, self.cell]  # scopes × rows
        self.births = np.array([shifts.birth(member) for member in self.members])[:, None]
        self.counts = {symptom: stream.counts(symptom, rows) for symptom in SYMPTOMS.values()}
        # A cause that can take many values has many chances to be blamed.
        parts = [scope.part for scope in stream.scopes]
        self.doubt = np.log([parts.count(part) for part in parts])[:, None]

    def first(self, since: int, monthly: int) -> Finding | None:
        """The earliest alarm after a position, with the bar set for this many sessions a month."""
        for symptom, scope, start, stop in self._alarms(since, monthly):
            if self._is_widespread(symptom, scope, start, stop):
                return self._diagnosed(symptom, start, stop)
        return None

    def _alarms(self, since: int, monthly: int) -> Iterator[tuple[Symptom, int, int, int]]:
        stop, length = shifts.pairs(np.arange(len(self.rows), since, -STEP), _LENGTHS)
        fits = stop - length >= self.floor
        start, stop, length = (stop - length)[fits], stop[fits], length[fits]
        # A month holds more short stretches than long ones, and a busy month more of both.
        bar = _BAR + _GROWTH * np.log1p(monthly / length) + np.abs(np.log(length / _FAVOURED)) + self.doubt
        bar -= _SUSPECT * (start <= self.births)
        best: dict[int, tuple[float, Symptom, int, int]] = {}
        for symptom, counts in self.counts.items():
            if counts.any():
                compared = self._compare(counts, start, stop)
                margin = symptom.worse * compared.beyond(symptom.drift) - bar * symptom.caution
                for scope, look in zip(*np.nonzero(margin > 0), strict=True):
                    if margin[scope, look] > best.get(stop[look], (0,))[0]:
                        best[stop[look]] = margin[scope, look], symptom, scope, start[look]
        for end in sorted(best):
            yield *best[end][1:], end

    def _is_widespread(self, symptom: Symptom, scope: int, start: int, stop: int) -> bool:
        """One person's bad day is no shift, nor is their good one before, unless most sessions are theirs."""
        counts, person = self.counts[symptom][:, :stop], self.stream.person[self.rows]
        usual = counts[0].sum() / counts[1].sum()
        excess = symptom.worse * (counts[0] - usual * counts[1])
        worst_now = np.bincount(person[start:stop], (excess * self.members[scope, :stop])[start:]).argmax()
        best_before = np.bincount(person[:start], excess[:start]).argmin()

        def evidence(among: Mask | int) -> float:
            compared = self._compare(self.counts[symptom] * among, np.array([start]), np.array([stop]))
            return float(symptom.worse * compared.evidence[scope, 0])

        needed = np.clip(evidence(1) / 2, *_OTHERS_AGREE)
        return all(
            evidence(others) > needed
            for others in (person != worst_now, person != best_before)
            if max(others[:start].mean(), others[start:stop].mean()) > 0.5
        )

    def _diagnosed(self, symptom: Symptom, start: int, stop: int) -> Finding:
        """Weighs each scope by its likelihood, summed over every onset and end that could be."""
        first, last = max(start - _HINDSIGHT, self.floor), min(stop + _HINDSIGHT, len(self.rows))
        starts = np.union1d(np.arange(first, stop + _HINDSIGHT // 3, STEP), self.births[self.births >= first])
        begin, end = shifts.pairs(starts, np.arange(last, stop - 1, -STEP))
        begin, end = begin[begin < end], end[begin < end]
        evidence = symptom.worse * self._compare(self.counts[symptom], begin, end).evidence
        weights = evidence + _COINCIDENCE * (begin == self.births) + _LASTING * (end == last) - self.doubt
        weights[(begin < self.births) | (evidence <= 0)] = -np.inf
        begin, end = begin[weights.argmax(axis=1)], end[weights.argmax(axis=1)]

        # What nearly every session had, and had before, explains nothing that the first scope, all, does not.
        is_new = begin == self.births[:, 0]
        idle = (self.members[:, begin[0] : end[0]].mean(axis=1) > 0.95) & ~is_new
        idle[0] = False
        weight = np.where(idle, -np.inf, np.logaddexp.reduce(weights, axis=1))
        chances = np.exp(weight - np.logaddexp.reduce(weight))
        best, *others = np.argsort(-chances, kind="stable")

        scopes, member, onset = self.stream.scopes, self.members[best], begin[best]
        rows = self.rows[onset : end[best]][member[onset : end[best]]]
        before = self.stream.rate(symptom, self.rows[:onset][member[:onset] | is_new[best]])
        sole = [scope.name for scope, its in zip(scopes, idle, strict=True) if its and scope.part == "model"]
        return Finding(
            symptom=symptom,
            scope=scopes[best],
            rows=rows,
            alarm=int(self.rows[stop - 1]),
            chance=float(chances[best]),
            rivals=[scopes[other] for other in others if chances[other] > _RIVAL * chances[best]],
            is_new=bool(is_new[best]),
            sole_model=next(iter(sole), None),
            before=before or 0,
            after=self.stream.rate(symptom, rows) or 0,
        )

    def _compare(self, counts: Floats, start: Ints, stop: Ints) -> shifts.Comparison:
        ledger = shifts.Ledger(counts, self.cell, self.stream.model_of_cell, self.floor)
        return ledger.compare(start, stop, self.stream.sets)
