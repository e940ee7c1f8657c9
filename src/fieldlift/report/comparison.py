"""Two models side by side."""

from collections.abc import Iterator

from fieldlift.board import SIGNALS, Board, Entry
from fieldlift.errors import InputError
from fieldlift.report import advice, data, method, words
from fieldlift.report.document import Block, Bullets, Headline, Note, Section, Table
from fieldlift.report.verdict import headline, pair_sentence
from fieldlift.session.names import plain_key
from fieldlift.stats import Pair


class Comparison:
    def __init__(self, board: Board, a: str, b: str | None) -> None:
        """With no `b`, `a` is compared with its predecessor."""
        self.board = board
        first = _resolve(board, a)
        b = b or board.entries[first][1].facts.predecessor
        if not b:
            raise InputError(f"No predecessor of {first} is known. Name the model to compare it with.")
        self.pair: Pair = board.pair(first, _resolve(board, b))
        names = {self.pair.a, self.pair.b}
        shared = [s for s in board.standings if any({pair.a, pair.b} == names for pair in s.group.pairs)]
        entries = {entry.name: entry for entry in shared[0].entries} if shared else {}
        self.warnings = board.warnings if not shared or shared[0] is board.lead else shared[0].group.warnings
        self.a, self.b = (entries.get(name) or board.entries[name][1] for name in (self.pair.a, self.pair.b))

    @property
    def generation(self) -> tuple[Entry, Entry, Pair] | None:
        """The older model, the newer one and its gain, where one follows the other."""
        for new, old, gain in ((self.a, self.b, self.pair), (self.b, self.a, self.pair.reversed())):
            if gain.net and plain_key(new.facts.predecessor or "") == plain_key(old.name):
                return old, new, gain
        return None

    def json(self) -> data.Json:
        generation = None
        if self.generation:
            old, new, gain = self.generation
            generation = {"from": old.name, "to": new.name, "gain": data.pair(gain)["net"]}
        return data.pair(self.pair) | {"generation": generation, "warnings": list(self.warnings)}

    def sections(self) -> Iterator[Section]:
        pair, a, b = self.pair, self.a, self.b
        blocks: list[Block] = [
            Headline(headline(pair)),
            pair_sentence(pair),
        ]
        if self.generation:
            old, new, gain = self.generation
            start, end = (
                words.points(entry.arm.net.estimate if entry.arm.net else 0) for entry in (old, new)
            )
            step = words.points(gain.net.estimate if gain.net else None).removeprefix("+")
            gained = f"{start} to {end} = {step} points (95% interval {words.interval(gain.net)})"
            blocks.append(f"From {old.name} to {new.name}: {gained}.")
        yield Section("", [*blocks, Bullets(self.warnings)])

        rows = [
            [
                words.SIGNAL_TITLES[name],
                *(words.percent(entry.arm.rates.get(name)) for entry in (a, b)),
                words.with_margin(pair.signals.get(name)),
            ]
            for name in SIGNALS
            if any(entry.arm.rates.get(name) is not None for entry in (a, b))
        ]
        rows += [
            ["Net", "", "", words.with_margin(pair.net)],
            ["Sessions", f"{a.arm.sessions:,}", f"{b.arm.sessions:,}", ""],
            ["Cost", words.dollars(a.cost), words.dollars(b.cost), ""],
            ["Time", words.duration(a.seconds), words.duration(b.seconds), ""],
        ]
        note = (
            f"Rates are raw; differences are adjusted, in points ± 95%. Evidence: {pair.grade}. {pair.reason}"
        )
        yield Section("", [Table(["", a.label, b.label, "Difference"], rows), Note(note)])
        if not (pair.winner and pair.grade == "randomised"):
            yield Section(
                "What an experiment would need", advice.needs_table(self.board.needs, self.board.pace)
            )
        yield method.method(self.board)


def _resolve(board: Board, given: str) -> str:
    """Any spelling of a name will do."""
    names = list(board.entries)
    spelled = board.cohort.model_name(given) if board.by == "model" else given
    close = [name for name in names if plain_key(name) == plain_key(spelled)]
    for candidate in (given, spelled, *(close if len(close) == 1 else ())):
        if candidate in names:
            return candidate
    raise InputError(
        f"No session on this board used '{given}'. Choose from: {', '.join(sorted(names)) or 'none'}."
    )
