import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated

from msgspec import to_builtins
from rich.text import Text
from typer import Option

from fieldlift.cli import options, output, sources
from fieldlift.cli.keys import keyboard
from fieldlift.errors import InputError
from fieldlift.ingest import Scorer
from fieldlift.opinions import review
from fieldlift.opinions.accuracy import accuracy
from fieldlift.report import labels as report
from fieldlift.report import words
from fieldlift.report.transcript import quoted
from fieldlift.signals.feedback import LABELS

_KEYS = dict(zip("1234", LABELS, strict=True))
_HELP = "  ".join(f"{key} {label}" for key, label in _KEYS.items()) + "  Enter save  b back  q quit"
_FIX = "Fix one label"


def command(
    per_model: Annotated[
        int, Option("--per-model", min=0, help="Replies to draw for each model.")
    ] = review.PER_MODEL,
    only_accuracy: Annotated[bool, Option("--accuracy", help="Only show what reviews have found.")] = False,
    session: Annotated[
        str | None, Option("--session", metavar="ID", help="The session.", rich_help_panel=_FIX)
    ] = None,
    event: Annotated[
        str | None, Option("--event", metavar="KEY", help="The key that `show` gives.", rich_help_panel=_FIX)
    ] = None,
    labels: Annotated[
        list[str] | None,
        Option(
            "--as", metavar="LABELS", help="Such as none, praise or command_error/path.", rich_help_panel=_FIX
        ),
    ] = None,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Label a blind random sample of replies, or fix one label. Yours win over the machine's.

    Example: `fieldlift review --session 3f2a9c1e --event 91be07 --as complaint,correction`
    """
    if (session or event or labels) and not (session and event and labels):
        raise InputError("To fix a label, give --session, --event and --as together.")
    with sources.source(store) as source:
        scorer, cap = source.scorer, source.scorer.config.board.reply_cap
        if session and event:
            key, label = review.fix(scorer, scorer.one(session), event, options.listed(labels))
            scorer.refresh()
            if as_json:
                output.json({"event": key, "labels": label.tags, "cause": label.cause})
            else:
                output.say(f"Labelled #{key[:6]} as {words.listed(label.tags) or 'none'}.")
            return
        if per_model and not (only_accuracy or as_json):
            places = review.draw(review.pool(scorer), cap, per_model)
            with keyboard() as press, suppress(KeyboardInterrupt):
                _ask_about(scorer, places, press)
            scorer.refresh()
        found = accuracy(review.pool(scorer), cap)
    if as_json:
        output.json(to_builtins(found))
    else:
        output.draw(report.accuracy(found))


def _ask_about(scorer: Scorer, places: Sequence[tuple[str, int]], press: Callable[[], str]) -> None:
    """There is no key to skip with: leaving out the hard replies would flatter the labeller."""
    if not places:
        output.notice("There is no reply with text left to review.")
    screen, done = output.console(), 0
    while done < len(places):
        reply = review.reply_at(scorer, *places[done])
        screen.print(
            Text(f"Reply {done + 1} of {len(places)}: what does it say about the work?", "bold cyan")
        )
        for title, text, style in (("Agent", reply.turn.context, "dim"), ("Person", reply.turn.text, "")):
            for line in [Text(title, "bold"), *quoted(text, screen.width, style, most=60)]:
                screen.print(line, soft_wrap=True)
        screen.print(Text(_HELP, "dim"))
        key, chosen = _choose(press, reply.given)
        screen.print("\n")
        if key == "q":
            return
        if key == "b":
            done = max(done - 1, 0)
        else:
            review.record(scorer, reply, chosen)
            done += 1


def _choose(press: Callable[[], str], given: Sequence[str]) -> tuple[str, list[str]]:
    """Digits switch labels on and off, until a key that ends the reply."""
    chosen = set(given)
    while True:
        labels = [label for label in LABELS if label in chosen]
        if sys.stdout.isatty():
            print(f"\r> {', '.join(labels) or 'none':<40}", end="", flush=True)
        if (key := press().lower() or "q") in ("\r", "\n", "b", "q"):
            return key, labels
        if key in _KEYS:
            chosen ^= {_KEYS[key]}
