"""Puts turns to an LLM judge, within a budget. Each answer is stored as soon as it comes."""

from collections import defaultdict, deque
from collections.abc import Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from fieldlift import signals, store
from fieldlift.config import Price
from fieldlift.ingest import JUDGE, Progress, Scorer, silent
from fieldlift.llm import Completion, Endpoint, EndpointError
from fieldlift.opinions import rubric
from fieldlift.opinions.blinding import blinded
from fieldlift.redact import redacted
from fieldlift.session import Label, stable_key

UNCERTAIN = 0.5  # the local labeller's doubt from which a turn counts as uncertain

_USUAL_ANSWER, _LONGEST_ANSWER = 20, 1024  # tokens; the longest leaves room for reasoning
_BYTES_A_TOKEN = 3.5
_FAILURES_IN_A_ROW = 3


@dataclass(frozen=True)
class Pending:
    """What is still to be asked: each question, and the keys of the turns that it stands for."""

    labeller: str
    questions: Mapping[str, list[str]]
    cached: int

    @property
    def turns(self) -> int:
        return sum(map(len, self.questions.values()))

    def cost(self, price: Price) -> float:
        return sum(_dollars(price, _size(each) / _BYTES_A_TOKEN, _USUAL_ANSWER) for each in self.questions)


@dataclass
class Outcome:
    """What came of asking. The counts are of turns."""

    labelled: int = 0
    unparsable: int = 0
    left: int = 0  # not asked, or not answered
    spent: float = 0.0
    capped: bool = False
    failure: str | None = None


def pending(scorer: Scorer, model: str, *, only_uncertain: bool, progress: Progress = silent) -> Pending:
    labeller = f"judge/{rubric.VERSION}:{model}"
    refs = [store.ref(card.id) for card in scorer.scorecards() if card.reply_marks]
    questions: dict[str, list[str]] = defaultdict(list)
    cached = 0
    for done, item in enumerate(scorer.labelled(refs, judged=False)):
        progress("Finding turns", done, len(refs))
        turns = signals.turns(item.session, redacted)
        with scorer.store.reading() as db:
            answered = store.opinions.read(db, turns, labeller)
        cached += len(answered)
        for key, turn in turns.items():
            if key not in answered and (item.machine[key].doubt >= UNCERTAIN or not only_uncertain):
                questions[rubric.question(blinded(turn, item.session))].append(key)
    # In a shuffled order, a run that stops early has judged about the same share of each model's turns.
    return Pending(labeller, {text: questions[text] for text in sorted(questions, key=stable_key)}, cached)


def ask(
    scorer: Scorer,
    todo: Pending,
    endpoint: Endpoint,
    price: Price,
    *,
    cap: float,
    workers: int,
    progress: Progress = silent,
) -> Outcome:
    """A question is sent only if the cap would hold even should every open one cost the most it can."""
    outcome, waiting, failures, turns = Outcome(left=todo.turns), deque(todo.questions), 0, todo.turns
    asked: dict[Future[Completion], str] = {}

    def worst_cost(question: str) -> float:
        return _dollars(price, _size(question), _LONGEST_ANSWER)

    def settle(future: Future[Completion]) -> bool:
        question = asked.pop(future)
        try:
            answer = future.result()
        except EndpointError as error:
            outcome.failure = str(error)
            return False
        keys = todo.questions[question]
        outcome.spent += _dollars(price, *answer.tokens) if answer.tokens else worst_cost(question)
        outcome.left -= len(keys)
        if (labels := rubric.labels(answer.text)) is None:
            outcome.unparsable += len(keys)
        else:
            with scorer.store.writing() as db:
                store.opinions.save(db, dict.fromkeys(keys, Label(todo.labeller, labels)))
            scorer.store.remember(JUDGE, todo.labeller)
            outcome.labelled += len(keys)
        return True

    if todo.cached:
        scorer.store.remember(JUDGE, todo.labeller)
    with ThreadPoolExecutor(workers) as pool:
        try:
            while True:
                while waiting and len(asked) < workers and failures < _FAILURES_IN_A_ROW:
                    if outcome.spent + sum(map(worst_cost, [*asked.values(), waiting[0]])) > cap:
                        break
                    question = waiting.popleft()
                    sent = pool.submit(endpoint.ask, rubric.INSTRUCTIONS, question, _LONGEST_ANSWER)
                    asked[sent] = question
                if not asked:
                    break
                for future in wait(asked, return_when=FIRST_COMPLETED).done:
                    failures = 0 if settle(future) else failures + 1
                progress("Asking the judge", turns - outcome.left, turns)
        finally:
            for future in list(asked):  # after Ctrl-C, these are paid for all the same
                settle(future)
    outcome.capped = bool(waiting) and failures < _FAILURES_IN_A_ROW
    return outcome


def _size(question: str) -> int:
    """The request's size in bytes, which no count of its tokens exceeds."""
    return len(rubric.INSTRUCTIONS) + len(question.encode(errors="replace"))


def _dollars(price: Price, tokens_in: float, tokens_out: float) -> float:
    return (tokens_in * price.input + tokens_out * price.output) / 1e6
