"""How often `flywheel search` finds the lesson that a paraphrase is about: `python -m benchmarks.search`.

The lessons are those of the real logs in ../shared/corpus. `search_queries.jsonl` holds two sets of queries,
each query with the keys of the lessons that it paraphrases. They are model-labelled: a model that had seen no
search result wrote them, in other words than the lessons' where it could. The second set is about other
lessons than the first, drawn at random, and keeps more of their words. All are in English, and none is about
a lesson with too few words to paraphrase. A query counts if one of its lessons is among the first five.

The ranking was tuned on other queries about the same corpus, so other logs may give less. Six rankings in all
have been scored on the first set, and only this one on the second. A figure is good to about 0.1 either way
on the first set, and 0.06 on the second. The first run downloads the encoder.
"""

import json
import os
import sys
import tempfile
from itertools import compress
from pathlib import Path

from benchmarks import telling
from benchmarks.shared import CORPUS, need
from fieldlift.config import Config, FlywheelSettings
from fieldlift.flywheel import encoders
from fieldlift.flywheel.library import Library, Wanted
from fieldlift.ingest import Scorer, ingest
from fieldlift.store import Store

QUERIES = Path(__file__).with_name("search_queries.jsonl")
TARGET = 0.85


def ranks(store, encoder, queries):
    """Where each query's first right lesson came, and how many lessons there are."""
    library = Library(Scorer(store, Config(flywheel=FlywheelSettings(encoder=encoder))), telling.progress)
    library.collect()
    library.index()
    places = []
    for each in queries:
        found = library.search(each["query"], Wanted(), 10)
        if found.fallback and encoder != "none":
            sys.exit(found.fallback)
        right = (place for place, hit in enumerate(found.hits, 1) if hit.lesson.key in each["keys"])
        places.append(next(right, float("inf")))
    return places, found.lessons


def recall(places, top):
    return sum(place <= top for place in places) / len(places)


def main():
    need(CORPUS)
    os.environ.pop(encoders.VARIABLE, None)
    queries = [json.loads(line) for line in QUERIES.read_text(encoding="utf-8").splitlines()]
    encoder = FlywheelSettings().encoder
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder, "store.db")) as store:
        ingest(Scorer(store, Config()), [CORPUS])
        joined, lessons = ranks(store, encoder, queries)
        alone, _ = ranks(store, "none", queries)
    telling.say(f"{len(queries)} model-labelled queries over {lessons} lessons, with {encoder}.")
    rows, verdicts = [], []
    for name in dict.fromkeys(each["set"] for each in queries):
        chosen = [each["set"] == name for each in queries]
        title, found = f"the {name} set, of {sum(chosen)}", recall(list(compress(joined, chosen)), 5)
        for search, places in (("Meaning and keywords", joined), ("Keywords alone", alone)):
            own = list(compress(places, chosen))
            rows.append([title.capitalize(), search, *(f"{recall(own, top):.2f}" for top in (1, 5, 10))])
        verdicts.append(
            (f"Recall in the top 5, {title}", f"{found:.2f}", f"at least {TARGET}", found >= TARGET)
        )
    telling.table(["Queries", "Search", "Recall, top 1", "Top 5", "Top 10"], rows)
    return telling.targets(*verdicts)


if __name__ == "__main__":
    sys.exit(not main())
