"""A board over millions of stored sessions, and what one session costs: `python -m benchmarks.scale`.

Ingesting 3 million transcripts would take hours. So 400 sessions are ingested, and the other rows of
`sessions` and `scorecards` are written straight into the SQLite file, as copies of their scorecards under
other ids, people, projects, models, times and costs. Only those 400 have transcripts; they are the latest, so
the board quotes them. The command is the real `fieldlift board --json`, in a process of its own. Its resident
memory is read every 20 ms. `--sessions` gives a smaller run.
"""

import json
import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

from benchmarks import platforms, telling
from benchmarks.ingest import INGEST, run
from benchmarks.peers import FIELDLIFT, ONE_THREAD
from benchmarks.platforms import BEST, BUSIEST, LIFTS
from benchmarks.shared import CORPUS, need
from fieldlift.board import SIGNALS, measures, turns
from fieldlift.board.cards import Cards
from fieldlift.config import Config
from fieldlift.ingest import Scorer
from fieldlift.store import Store
from tests.logs import BAD, GOOD, PLAIN, talk, write

PAIRS = 200
MEMORY, RATIO, HELD = 4e9, 12, 0.85
SMALL, COPIES = 10_000, 100_000


@contextmanager
def ingested(logs):
    """A store of these logs, which are a folder or a step log's lines, and what ingesting them took."""
    with tempfile.TemporaryDirectory(prefix="fieldlift-benchmark-") as folder:
        home = Path(folder)
        path = logs if isinstance(logs, Path) else write(home / "steps.jsonl", logs)
        yield home / "store.db", run([*INGEST, path, "--store", home / "store.db"], home)


def stored(path):
    with Store(path) as store:
        return list(Scorer(store, Config()).scorecards())


def board(path):
    os.sync()  # or it would wait for the writes that made its store
    command = [*FIELDLIFT, "board", "--json", "--store", path]
    return run(command, path.parent, weigh=True, **ONE_THREAD)


def rates(cards):
    signals = measures.signals(Cards.of(cards), Config().board, dict.fromkeys(SIGNALS, 1))
    sums = {name: [column.sum() for column in turns.columns(signals, name)] for name in SIGNALS}
    return {name: top / bottom for name, (top, bottom) in sums.items() if bottom}


def recovered(found, smooth, rough):
    """Each model's pair with the busiest, and the gap that was planted between them."""
    high, low = rates(smooth), rates(rough)
    whole = fmean(high[name] - low[name] for name in found["groups"][0]["headline"])
    return [
        (pair, whole * (LIFTS[pair["a"]] - LIFTS[pair["b"]]))
        for pair in found["pairs"]
        if pair["net"] and BUSIEST in (pair["a"], pair["b"])
    ]


def world(name, sessions, randomised):
    runs, rows = [], []
    with ingested(platforms.seeds(PAIRS)) as (seeded, _):
        cards = sorted(stored(seeded), key=lambda card: card.id)
        kinds = cards[PAIRS:], cards[:PAIRS]  # smooth and rough
        for size in (sessions // 10, sessions):
            telling.progress(f"Storing {size:,} sessions")
            path = shutil.copy(seeded, seeded.with_name("large.db"))
            ids = ([card.id for card in kind] for kind in kinds)
            platforms.fill(path, *ids, size - len(cards), randomised=randomised)
            runs.append(done := board(path))
            found = json.loads(done.output)
            assert (found["sessions"], len(found["models"])) == (size, len(LIFTS))
            figures = f"{path.stat().st_size / 1e9:.1f} GB", f"{done.seconds:.1f} s", f"{done.cpu:.1f} s"
            rows.append([f"{size:,}", *figures, f"{done.peak / 1e9:.2f} GB"])
    telling.table(["Sessions", "Store", "Time", "CPU", "Peak memory"], rows)

    ratio, pairs = done.seconds / runs[0].seconds, recovered(found, *kinds)
    yield f"{name}: peak memory", rows[-1][-1], f"under {MEMORY / 1e9:g} GB", done.peak < MEMORY
    yield (
        f"{name}: time, against a tenth of the sessions",
        f"{ratio:.1f}×",
        f"at most {RATIO}×",
        ratio <= RATIO,
    )
    best, planted = next(each for each in pairs if BEST in (each[0]["a"], each[0]["b"]))
    gap = f"{100 * best['net']['estimate']:.2f} points, of {100 * planted:.2f} planted"
    # Where people chose, too few used both in one fortnight, so the grade names no winner at any size.
    target, is_found = (
        ("it wins", best["winner"] == BEST) if randomised else ("ahead", best["net"]["low"] > 0)
    )
    yield (
        f"{name}: the best model against the busiest",
        f"{gap}; {best['grade']}",
        target,
        is_found and best["a"] == BEST,
    )
    held = sum(pair["net"]["low"] <= truth <= pair["net"]["high"] for pair, truth in pairs)
    yield (
        f"{name}: 95% intervals against the busiest that hold the planted gap",
        f"{held} of {len(pairs)}",
        f"at least {HELD:.0%} of {len(LIFTS) - 1}",
        held >= HELD * (len(LIFTS) - 1),
    )


def randomised(sessions):
    """A platform draws one of 70 models for each session, and logs all 70 probabilities with it. Traffic
    falls as one over a model's rank, and five have a few dozen sessions. A person has 30 on average."""
    yield from world("Randomised", sessions, True)


def chosen(sessions):
    """The same platform, where people choose. Most sessions use the person's favourite, and the harshest
    people favour the best model."""
    yield from world("Chosen", sessions, False)


def cost(sessions):
    """For each session, with the program's start taken off. The real logs are the whole corpus; a small
    session is a step log of three replies. The board's figures come from 100,000 copies of the interactive
    sessions' scorecards, where people chose."""
    need(CORPUS)
    copies, rows = min(sessions, COPIES), []
    small = (talk(f"s{n}", BAD, PLAIN, GOOD, opener=f"Fix bug {n}") for n in range(min(sessions, SMALL)))
    with ingested(talk("only", GOOD)) as (path, start):
        empty = path.stat().st_size
    for name, logs in (("Real logs", CORPUS), ("Small step logs", [line for each in small for line in each])):
        with ingested(logs) as (path, done):
            cards, size, before = stored(path), path.stat().st_size - empty, board(path)
            ids = [card.id for card in cards if card.population == "interactive"]
            platforms.fill(path, ids, ids, copies, randomised=False)
            after = board(path)
        rows.append(
            [
                f"{name}, {len(cards):,} sessions",
                f"{1000 * (done.cpu - start.cpu) / len(cards):.2f} ms",
                f"{size / len(cards):,.0f}",
                f"{1e6 * (after.cpu - before.cpu) / copies:.0f} µs",
                f"{(after.peak - before.peak) / copies:,.0f}",
            ]
        )
    telling.table(["", "CPU to ingest", "Bytes stored", "Board's CPU", "Board's bytes of memory"], rows)


if __name__ == "__main__":
    telling.run(__doc__, [randomised, chosen, cost], sessions=3_000_000)
