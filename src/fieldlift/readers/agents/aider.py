"""Aider: the Markdown history in a repository, which holds every session that was ever run there."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Literal

from fieldlift.readers.agents.talk import Talk, is_slash_command, text_lines, uncached
from fieldlift.readers.base import Entry, Reader
from fieldlift.readers.log import Log
from fieldlift.session import stable_key

Speaker = Literal["person", "harness", "model"]

_START = re.compile(r"# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)\s*")
_MODEL = re.compile(r"(?:Main model|Models?): (\S+)")
_TOKENS = re.compile(r"(\d[\d,]{0,12}(?:\.\d{1,3})?)(k?) (sent|cache write|cache hit|received)")
_COST = re.compile(r"Cost: \$(\d{1,6}\.\d{1,12}) (?:request|message)")
_AFTER_REPLY = ("> Tokens: ", "> Applied edit to ", "> ^C", "> litellm.")
_HEADLESS = re.compile(r"aider\b.* (?:-m|--msg|--message(?:-file)?)[ =][^/]")
_CHAT = ("/ask", "/code", "/architect", "/context")  # a message for the model, in one of its modes
_GENERATED = ("# Fix any errors below", "I ran this command:", "<blank>")


def knows_head(head: bytes) -> bool:
    return head.lstrip().startswith(b"# aider chat started at ")


def read(log: Log) -> Iterator[Entry]:
    is_in_place = log.path.name.startswith(".aider") and log.path.with_name(".git").exists()
    folder = str(log.path.resolve().parent) if is_in_place and not log.origin else None
    for started, lines in _sessions(log):
        launch = next(filter(str.strip, lines), "").strip()
        talk = Talk(log, f"aider-{started.replace(' ', 'T')}-{stable_key(launch)[:4]}")
        talk.at(None, started)
        talk.header("aider", headless=bool(_HEADLESS.search(launch[:1000])), folder=folder)
        chat = _Chat(talk)
        for speaker, group in groupby(_spoken(lines), key=lambda spoken: spoken[0]):
            chat.add(speaker, [text for _, text in group])
        # Many launches only look at files or quit.
        if chat.has_reply:
            yield from talk.entries()


def _sessions(log: Log) -> Iterator[tuple[str, list[str]]]:
    started, lines = None, list[str]()
    for line in text_lines(log):
        if found := _START.fullmatch(line):
            if started:
                yield started, lines
            started, lines = found[1], []
        else:
            lines.append(line)
    if started:
        yield started, lines


def _spoken(lines: list[str]) -> Iterator[tuple[Speaker, str]]:
    """Who wrote each line. The model's own headings and quotes look like the other two."""
    # Aider ends its own lines with two spaces, unless an editor has stripped them.
    is_marked = next(filter(str.strip, lines), "").endswith("  ")
    has_totals = any(line.startswith("> Tokens: ") for line in lines)
    awaited = replying = False
    for line in lines:
        is_prompt, is_note = line.startswith("#### ") or line == "####", line[:2] in ("> ", ">")
        looks_own = line.endswith("  ") if is_marked else not replying
        if is_note and (line.startswith(_AFTER_REPLY) or not awaited or (looks_own and not replying)):
            awaited, replying = awaited and not line.startswith(_AFTER_REPLY), False
            yield "harness", line[2:].rstrip()
        elif is_note and looks_own and not has_totals:
            awaited = replying = False
            yield "harness", line[2:].rstrip()
        elif is_prompt and (not awaited or (looks_own and not (replying and has_totals))):
            command = line[5:].partition(" ")[0] if is_slash_command(line[5:]) else None
            awaited, replying = command is None or command in _CHAT, False
            yield "person", line[5:].removesuffix("  ")
        else:
            replying = replying or bool(line.strip())
            yield "model", line


class _Chat:
    def __init__(self, talk: Talk) -> None:
        self.has_reply = False
        self._talk = talk
        self._echo: str | None = None  # a command's text, which is logged again as a message
        self._awaited = False  # a message was sent, and its reply has not ended
        self._unclaimed = ""  # text after a command: its output, unless tokens are counted next

    def add(self, speaker: Speaker, lines: list[str]) -> None:
        text = "\n".join(lines).strip()
        if speaker == "person":
            self._person(text)
        elif speaker == "harness":
            for line in lines:
                self._harness(line, text)
            self._unclaimed = ""
        elif self._awaited:
            self._reply(text)
        else:
            self._unclaimed = text

    def _reply(self, text: str) -> None:
        self._talk.response(text)
        self.has_reply |= bool(text)

    def _person(self, text: str) -> None:
        command = text.split(maxsplit=1)[0] if is_slash_command(text) else ""
        message = text.removeprefix(command).strip()
        is_echo, self._echo = message == self._echo, None
        if is_echo or text.startswith(_GENERATED):
            self._awaited = True
            return
        is_sent = command in ("", *_CHAT) and bool(message)
        self._talk.prompt(message if is_sent else text, "typed" if is_sent else "command")
        self._awaited = is_sent
        self._echo = message if command in (*_CHAT, "/help") and message else None

    def _harness(self, line: str, block: str) -> None:
        talk = self._talk
        if model := _MODEL.match(line):
            talk.model = model[1]
        elif line.startswith("Tokens: "):
            self._reply(self._unclaimed)
            counts = {
                kind: round(float(count.replace(",", "")) * (1000 if thousands else 1))
                for count, thousands, kind in _TOKENS.findall(line)
            }
            cached, cost = (counts.get("cache hit"), counts.get("cache write")), _COST.search(block)
            sent = uncached(counts.get("sent"), *cached)
            talk.usage(sent, counts.get("received"), *cached, float(cost[1]) if cost else None)
            self._awaited, self._unclaimed = False, ""
        elif line.startswith("Applied edit to "):
            self._awaited = False
        elif line.startswith("^C") and self._awaited:
            talk.interrupt()
            self._awaited = False
        elif line.startswith("Removed: ") or line.endswith("was reset and removed from git."):
            # The person threw the work away with /undo, which counts as refusing it.
            talk.interrupt()
            talk.notice("rollback")
        elif line.startswith("litellm."):
            talk.notice("api_error", line)


READER = Reader(
    "Aider",
    read,
    ("models", "times", "people's replies", "tokens", "cost"),
    knows_head=knows_head,
    is_in_project=True,
)
