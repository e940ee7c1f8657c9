"""Samples troubled sessions across categories, and adds their tasks to a set."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest

from msgspec.structs import replace

from fieldlift import store
from fieldlift.board.cohort import Cohort, one_population
from fieldlift.evals import held_out
from fieldlift.evals.tasks import Task
from fieldlift.flywheel.harvest.drafting import Draft, draft
from fieldlift.flywheel.harvest.episodes import MISTAKES, Episode, best_episode
from fieldlift.flywheel.harvest.folder import Folder
from fieldlift.flywheel.harvest.proof import Prover
from fieldlift.flywheel.harvest.repository import Repository
from fieldlift.flywheel.outcomes import Outcomes
from fieldlift.ingest import Progress, Scorer, silent
from fieldlift.session import VERDICTS, Mark, Scorecard

_POOL = 10  # a category's latest sessions that are weighed for each task wanted
_MISTAKES = set(map(VERDICTS.index, MISTAKES))


@dataclass
class Harvest:
    scorer: Scorer
    folder: Folder
    prover: Prover
    repositories: Sequence[Repository] = ()

    added: list[Task] = field(default_factory=list)
    redrafted: list[Task] = field(default_factory=list)
    remarks: dict[str, str] = field(default_factory=dict)  # by task
    passed_over: Counter[str] = field(default_factory=Counter)  # sessions, by reason
    version: int = 0

    def gather(
        self, cohort: Cohort, count: int, named: Collection[str] = (), progress: Progress = silent
    ) -> None:
        """Like a board, it takes one population. A session that is named need not have gone wrong."""
        cohort = cohort.keep((~held_out.trials(cohort.cards), "were trials of an eval run"))
        cohort = (
            cohort.keep((cohort.cards.among(named), "were not named")) if named else one_population(cohort)
        )
        self.passed_over.update({each.reason: each.sessions for each in cohort.left_out})
        old, new = [], []
        for card in cohort.cards.whole(self.scorer):
            if self.folder.untouched_draft(card.id):
                old.append(card)
            elif reason := self._reason_to_skip(card, bool(named)):
                self.passed_over[reason] += 1
            else:
                new.append(card)
        # A repository or an image that was not given before may complete a draft.
        for done, (card, episode) in enumerate(self._episodes(old)):
            progress("Trying drafts again", done, len(old))
            self._put(card, draft(episode, card, self.repositories))
        for card, found in self._sampled(new, count):
            progress("Trying tasks", len(self.added), min(count, len(new)))
            if len(self.added) == count:
                self.passed_over["were beyond --count"] += 1
            elif self.folder.has_twin(found.versions[0]):
                self.passed_over["had the instruction of a task in the set"] += 1
            else:
                self._put(card, found)
        held_out.hold(self.scorer.store, held_out.marks(self.folder.tasks))
        self.version = self.folder.release()

    def _reason_to_skip(self, card: Scorecard, by_name: bool) -> str | None:
        if self.folder.knows(card.id):
            return "were harvested before"
        drew_pushback = any(mark & Mark.PUSHBACK for mark in card.reply_marks)
        is_troubled = drew_pushback or card.verified is False or not _MISTAKES.isdisjoint(card.call_marks)
        return None if is_troubled or by_name else "had no correction or failure"

    def _episodes(self, cards: Sequence[Scorecard]) -> Iterator[tuple[Scorecard, Episode]]:
        by_id = {card.id: card for card in cards}
        for item in self.scorer.labelled(map(store.ref, by_id)):
            if episode := best_episode(Outcomes(item.session, item.labels)):
                yield by_id[item.session.id], episode
            else:
                self.passed_over["had no instruction, or no stored text"] += 1

    def _sampled(self, cards: Sequence[Scorecard], count: int) -> Iterator[tuple[Scorecard, Draft]]:
        """The categories take turns. Within each, those that leave a person least to do come first."""
        pools: dict[str, list[Scorecard]] = defaultdict(list)
        for card in sorted(cards, key=lambda card: (-(card.started or 0), card.id)):
            if len(pools[card.category]) < _POOL * count:
                pools[card.category].append(card)
            else:
                self.passed_over["were beyond --count"] += 1
        queues = []
        for _, pool in sorted(pools.items()):
            ranked = []
            for card, episode in self._episodes(pool):
                found = draft(episode, card, self.repositories)
                rank = (not found.snapshot, len(found.versions[0].todo), *episode.rank, card.id)
                ranked.append((rank, card, found))
            queues.append([each[1:] for each in sorted(ranked, key=lambda each: each[0])])
        return filter(None, chain.from_iterable(zip_longest(*queues)))

    def _put(self, card: Scorecard, found: Draft) -> None:
        archive = self.folder.archive(found.snapshot) if found.snapshot else None
        task, remark = self.prover.proved(found, archive)
        old = self.folder.untouched_draft(card.id)
        if self.folder.knows(card.id):
            was = next((each for each in self.folder.tasks if each.id == old), None)
            if was is None or (was.archive and not task.archive):  # edited meanwhile, or better as it is
                return
            task = replace(task, id=was.id)
        # This comes first, so that no task is ever in a set while its session can be trained on.
        held_out.hold(
            self.scorer.store,
            [held_out.session_mark(card.id), *held_out.either(held_out.instruction_mark, *found.asked)],
        )
        if self.folder.put(task, card.id, remark):
            (self.redrafted if old else self.added).append(task)
            if remark:
                self.remarks[task.id] = remark
