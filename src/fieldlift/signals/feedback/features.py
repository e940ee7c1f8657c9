"""A turn as hashed features."""

from itertools import pairwise
from zlib import crc32

from fieldlift.signals.feedback import cues
from fieldlift.signals.feedback.records import Turn
from fieldlift.signals.feedback.voice import separate, tokens

BUCKETS = 1 << 17


def features(turn: Turn) -> dict[int, float]:
    voice = separate(turn.text)
    words: set[str] = set()
    marks: set[str] = set()
    for index, clause in enumerate(voice.clauses):
        chain = ["^", *clause.words, clause.end]
        words.update(chain, map(" ".join, pairwise(chain)))
        for kind in cues.find(clause):
            marks.update([f"#{kind}", f"#{kind}@{min(index, 1)}"])
    marks.update(f"#pasted {word}" for word in tokens(voice.pasted) if word in ("error", "failed"))
    row = {crc32(word.encode()) % BUCKETS: 2 * len(words) ** -0.5 for word in sorted(words)}
    return row | {crc32(mark.encode()) % BUCKETS: 0.7 for mark in marks}
