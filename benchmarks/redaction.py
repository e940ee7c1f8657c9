"""What redaction misses, what it hides needlessly, and its speed: `python -m benchmarks.redaction`."""

import json
import os
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest import mock

from benchmarks import outlets, peers, planting, telling
from benchmarks.shared import CORPUS, need
from fieldlift.ingest import cleaning, reading
from fieldlift.redact import mask, redacted
from fieldlift.redact.placeholders import PLACEHOLDER

PLANTED = 500
PEER = "detect-secrets==1.5.0"
SCAN = """
import sys, time
from detect_secrets import SecretsCollection
from detect_secrets.settings import default_settings
with default_settings() as settings:
    settings.disable_filters("detect_secrets.filters.common.is_ignored_due_to_verification_policies")
    SecretsCollection().scan_file(sys.argv[1])
    start = time.process_time()
    SecretsCollection().scan_file(sys.argv[2])
    print(time.process_time() - start)
"""


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder, chdir(folder), mock.patch.dict(os.environ, HOME=folder):
        for name in [name for name in os.environ if name.startswith(("FIELDLIFT_", "XDG_"))]:
            del os.environ[name]
        yield


def unmasked():
    """Ingest without its masking, as if no rule had existed yet."""
    return mock.patch.multiple(cleaning, mask=str, mask_data=lambda data: data)


def leaks(seed):
    """500 made-up secrets of 40 kinds go into 20 fields of step logs, ids and names included. One has leaked
    if any 12 of its letters in a row show anywhere, whatever the case and punctuation. A harmless word stands
    beside each, which shows how many reach an outlet at all; the index holds no text. The old store was
    filled with no masking. The rules and the secrets' surroundings have one author, so expect more misses on
    real logs.
    """
    planted = planting.secrets(PLANTED, seed)
    found = {}
    for store, ingest in ("new", outlets.ingest), ("old", unmasked()(outlets.ingest)):
        with scratch():
            ingest(planted)
            found[store] = {name: planting.squeeze(text) for name, text in outlets.collected().items()}
    leaked = {
        store: {name: planting.shown(planted, text) for name, text in left.items()}
        for store, left in found.items()
    }
    telling.table(
        ["Outlet", "Reach it", "Leaked", "Leaked from an old store"],
        [
            (name, sum(each.marker in text for each in planted), *(len(by[name]) for by in leaked.values()))
            for name, text in found["new"].items()
        ],
    )
    for store, by_outlet in leaked.items():
        if anywhere := set().union(*by_outlet.values()):
            named = sorted(f"{each.kind} in the {each.field}" for each in anywhere)
            telling.say(f"Leaked from the {store} store: {'; '.join(named)}.")
        absent = 1 - len(anywhere) / PLANTED
        yield f"Absent from every outlet, {store} store", f"{absent:.1%}", "99% or more", absent >= 0.99


def corpus_texts():
    """Every message, command and output, cut as for the store but not masked."""
    need(CORPUS)
    texts = []
    with unmasked():
        for path in filter(Path.is_file, sorted(CORPUS.rglob("*"))):
            for _, event in reading.read(path, reading.Outcome(), None):
                texts += [getattr(event, name, None) for name in ("text", "command", "output")]
                if arguments := getattr(event, "arguments", None):
                    texts.append(json.dumps(arguments, ensure_ascii=False))
    return [text for text in texts if text and isinstance(text, str)]


def hidden():
    """How much of the real logs' text is hidden. They are public, so the row `secret` is
    nearly all test values and mistakes. The rules were mended after reading what they hid here.
    """
    texts = corpus_texts()
    with scratch():
        results = [redacted(text).encode(errors="replace") for text in texts]
    found = [each for result in results for each in PLACEHOLDER.findall(result) if b"-" in each]
    places, values = (Counter(each.split(b"-")[1].decode() for each in some) for some in (found, set(found)))
    telling.table(
        ["Kind", "Places", "Different values"], [(k, f"{n:,}", values[k]) for k, n in places.most_common()]
    )
    size = sum(len(text.encode(errors="replace")) for text in texts)
    lost = size - sum(map(len, results)) + sum(map(len, found))
    telling.say(f"That is {lost / size:.2%} of {size / 1e6:.1f} MB.")


def speed():
    """CPU time on every tenth of those texts. fieldlift gets them one at a time. detect-secrets scans them as
    one file, with its default plugins and no online verification. Both have warmed up.
    """
    texts, python = corpus_texts()[::10], peers.installed(PEER) / "python"
    with scratch():
        Path("warm.txt").write_text("password = 'a warm start'\n")
        Path("all.txt").write_text("\n".join(texts), encoding="utf-8", errors="replace")
        size = Path("all.txt").stat().st_size / 1e6
        command = [*peers.offline(), python, "-X", "utf8", "-c", SCAN, "warm.txt", "all.txt"]
        peer = float(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        stored, leaving = (_seconds(hide, texts) for hide in (mask, redacted))
    rows = {"Masking, at ingest": stored, "Redaction, on the way out": leaving, "detect-secrets 1.5.0": peer}
    telling.table(["", "MB a second"], [(name, f"{size / seconds:.3g}") for name, seconds in rows.items()])
    yield (
        "Redaction's speed over detect-secrets'",
        f"{peer / leaving:.0f}×",
        "100× or more",
        peer >= 100 * leaving,
    )


def _seconds(hide, texts, rounds=10):
    list(map(hide, texts))
    start = time.process_time()
    for text in texts * rounds:
        hide(text)
    return (time.process_time() - start) / rounds


if __name__ == "__main__":
    telling.run(__doc__, [leaks, hidden, speed], seed=1)
