"""What the evidence allows a board to say, in plain words."""

from fieldlift.board import Board, Standing
from fieldlift.report import words
from fieldlift.stats import Pair

_CAVEAT = "the choice of task could explain it"


def pair_sentence(pair: Pair) -> str:
    """Each grade of evidence has its own strongest claim, and only a winner gets one."""
    if pair.net is None:
        return f"{pair.a} and {pair.b} cannot be compared yet. {pair.reason}"
    if pair.net.estimate < 0:
        return pair_sentence(pair.reversed())
    assert pair.net
    gap = f"{words.size(pair.net.estimate)} points (95% interval {words.interval(pair.net)})"
    if pair.winner and pair.grade == "randomised":
        return f"{pair.a} improves on {pair.b} by {gap}."
    if pair.winner:
        return f"{pair.a} did better than {pair.b} in the same weeks, by {gap}; {_CAVEAT}."
    ahead = f"{pair.a} is ahead of {pair.b} by {gap}"
    if pair.grade in ("sequential", "descriptive"):
        return f"{ahead}, but that names no winner. {pair.reason}"
    if pair.net.low > 0:
        return f"{ahead}, but with this many comparisons chance could explain it."
    return f"{ahead}, which chance could explain."


def verdict(board: Board) -> list[str]:
    """A headline, and the sentences that support it."""
    lead, pair, noun = board.lead, board.top_pair, board.by
    sessions, names = words.count(len(board.cohort.cards), "session"), list(board.entries)
    if lead is None:
        advice = (
            "Loosen the filters." if board.cohort.left_out else "Run `fieldlift` to read your agents' logs."
        )
        return ["There are no sessions to rank.", advice]
    if len(names) == 1:
        return [
            f"No clear winner: there is only one {noun} so far.",
            f"{names[0]} has {sessions}, and nothing to be compared with. Here is how it has been doing, "
            f"and what it would take to test another {noun} against it.",
        ]
    if pair is None:
        return [
            f"No clear winner: {sessions} cannot tell these {words.count(len(names), noun)} apart.",
            "The raw rates below describe what happened, but rank nothing: people, projects and tasks "
            f"differ more than {noun}s do.",
        ]
    if board.winner:
        is_proven = all(p.grade == "randomised" for p in lead.group.pairs if board.winner in (p.a, p.b))
        claim = "is the best" if is_proven else "did best"
        return [
            f"{board.winner} {claim} of the {words.count(len(lead.ranked), noun)} compared.",
            pair_sentence(pair),
        ]
    return [*_undecided(lead), pair_sentence(pair), *_decided(lead)]


def _undecided(lead: Standing) -> list[str]:
    beaten = {pair.b for pair in lead.group.pairs if pair.winner}
    contenders = [entry.name for entry in lead.ranked if entry.name not in beaten]
    if len(contenders) in (1, len(lead.ranked)):
        return ["No clear winner."]
    return [f"No clear winner: it is between {words.listed(contenders, 4)}."]


def _decided(lead: Standing) -> list[str]:
    wins = [pair for pair in lead.group.pairs if pair.winner]
    if not wins:
        return []
    best = wins[0].a
    beaten = words.listed([pair.b for pair in wins if pair.a == best])
    if all(pair.grade == "randomised" for pair in wins if pair.a == best):
        return [f"{best} does improve on {beaten}."]
    return [f"{best} did do better than {beaten} in the same weeks; {_CAVEAT}."]


def recommendation(board: Board) -> tuple[str | None, str] | None:
    """The best estimate that fits the budget, and how far to trust that."""
    budget = board.request.budget
    if budget is None or board.lead is None:
        return None
    within = f"Within {words.dollars(budget)} a session"
    priced = [entry for entry in board.lead.ranked if entry.cost is not None]
    fitting = [entry for entry in priced if (entry.cost or 0) <= budget]
    if not priced:
        return (
            None,
            f"{within}, nothing can be recommended: no {board.by} has both an estimate and a known cost.",
        )
    if not fitting:
        cheapest = min(priced, key=lambda entry: entry.cost or 0)
        return (
            None,
            f"{within}, nothing fits: the cheapest is {cheapest.name}, at {words.dollars(cheapest.cost)}.",
        )
    best, *others = fitting
    choice = f"{within}, {best.name} ({words.dollars(best.cost)})"
    if not others:
        return best.name, f"{choice} is the only one that fits."
    rivals = [entry for entry in others if board.analysis.pair(best.name, entry.name).winner != best.name]
    if not rivals:
        return best.name, f"{choice} did better than every other that fits."
    named = words.listed([f"{entry.name} ({words.dollars(entry.cost)})" for entry in rivals], 3)
    return best.name, f"{choice} has the best estimate, but is not shown to be better than {named}."
