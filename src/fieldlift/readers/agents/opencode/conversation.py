"""Turns one OpenCode session into events."""

import re
from collections.abc import Iterable, Iterator

from fieldlift.readers.agents.opencode.records import Info, Message, Part, State, Tokens
from fieldlift.readers.agents.talk import FORKED, Talk, shaped
from fieldlift.readers.base import Entry, command_of, parse_time, text_of
from fieldlift.readers.log import Log
from fieldlift.readers.messages.items import mapping, number, objects, string
from fieldlift.readers.report import Report, exited

# Messages and parts that hold nothing that a person or the model said or did.
_BOOKKEEPING = frozenset(
    """
    agent agent-switched compaction file location-switched model-switched patch reasoning retry shell skill
    snapshot step-finish step-start subtask synthetic system
    """.split()  # noqa: SIM905
)
_RUN_BY_PERSON = "The following tool was executed by the user"
_COMMANDS = {
    "/init": ("Please analyze this codebase and create an AGENTS.md", "Create or update `AGENTS.md`"),
    "/review": ("You are a code reviewer. Your job is to review code changes",),
}
_REFUSED = re.compile(r"(?:Error: )?The user (?:rejected permission|declined this|dismissed this)")
_DENIED = re.compile(r"(?:Error: )?(?:The user has specified a rule|Permission denied: )")
_STOPPED = ("Tool execution aborted", "Tool execution interrupted")
_EARLY = re.compile(r"0\.[1-9]|1\.[0-3]\.")
_FORK_TITLE = re.compile(r"\(fork #\d+\)$")


def events(info: Info, messages: Iterable[object], log: Log) -> Iterator[Entry]:
    talk = Talk(log, info.id, info.id if info.parent else None)
    rules = objects(info.permission)
    headless = any((rule.get("permission"), rule.get("action")) == ("question", "deny") for rule in rules)
    origin = string(mapping(info.fork).get("sessionID") or info.fork) or None
    talk.at(info.id, info.time.created)
    talk.header("opencode", headless=headless, folder=info.directory, parent=info.parent, forked_from=origin)

    # A fork's copies have new ids and their old times.
    forked = talk.clock.time if origin or _FORK_TITLE.search(info.title or "") else None
    by_person: set[str | None] = set()  # the prompts that stand for a command which the person ran
    for message in shaped(messages, Message, log):
        if forked and (parse_time(message.time.created) or forked) < forked:
            log.note(FORKED)
            continue
        talk.at(message.id, message.time.created)
        parts = list(shaped(message.parts or message.content, Part, log))
        match message.role or message.type:
            case "user" if parts and parts[0].text == _RUN_BY_PERSON:
                by_person.add(message.id)
            case "user":
                _add_prompt(talk, message, parts, quoted=headless)
            case "assistant":
                if message.parent not in by_person:
                    _add_work(talk, message, parts, info)
            case "idle":
                if message.outcome == "interrupted":
                    talk.interrupt()
            case kind if kind not in _BOOKKEEPING:
                log.unknown(str(kind))
        yield from talk.entries()
    if undone := mapping(info.revert).get("messageID"):
        talk.at(("revert", undone))
        talk.notice("rollback")
        yield from talk.entries()


def _add_prompt(talk: Talk, message: Message, parts: list[Part], *, quoted: bool) -> None:
    for part in parts:
        if part.type != "text" and part.type not in _BOOKKEEPING:
            talk.log.unknown(part.type)
    typed = [part.text for part in parts if part.type == "text" and not (part.synthetic or part.ignored)]
    text = "\n".join(filter(None, [message.text, *typed])).strip()
    if quoted and len(text) > 1 and text[0] == text[-1] == '"':
        text = text[1:-1].replace('\\"', '"')
    commands = [name for name, openings in _COMMANDS.items() if text.startswith(openings)]
    commands += [f"/{part.command or 'task'}" for part in parts if part.type == "subtask" and not text]
    if commands:
        talk.prompt(commands[0], "command")
    else:
        talk.prompt(text or ("[file]" if message.files or any(p.type == "file" for p in parts) else ""))


def _add_work(talk: Talk, message: Message, parts: list[Part], info: Info) -> None:
    talk.model = message.model_id or string(mapping(message.model).get("id")) or talk.model
    is_open = not (message.time.completed or message.error)
    for part in parts:
        if part.type == "text":
            # Text that is still arriving waits for the next reading, since the store keeps one copy.
            is_growing = is_open and (not part.time.end if part.time else bool(message.content))
            if not (part.synthetic or part.ignored or message.summary or (is_growing and part is parts[-1])):
                talk.response(part.text or "")
        elif part.type == "tool":
            for state in shaped([part.state], State, talk.log):
                if not (is_open and state.status in ("pending", "streaming")):
                    _add_call(talk, part.tool or part.name, state)
        elif part.type not in _BOOKKEEPING:
            talk.log.unknown(part.type)
    talk.advance(message.time.completed)

    # Where a message had several steps, its own count is only that of the last.
    steps = [part for part in parts if part.type == "step-finish" and part.tokens]
    for used in steps if len(steps) > 1 else [message]:
        if used.tokens:
            _add_usage(talk, used.tokens, used.cost, info.version)

    error = mapping(message.error)
    if (kind := string(error.get("name") or error.get("type"))) == "MessageAbortedError":
        talk.interrupt()
    elif error and kind != "aborted":  # version 2 says in the next message who stopped it
        talk.notice("api_error", f"{kind}: {string(mapping(error.get('data', error)).get('message'))}")


def _add_usage(talk: Talk, tokens: Tokens, cost: float | None, version: str | None) -> None:
    read, write = (tokens.cache.read or 0, tokens.cache.write or 0) if tokens.cache else (0, 0)
    input, output, reasoning = number(tokens.input), number(tokens.output), tokens.reasoning or 0
    # Reasoning stood inside the output in early versions, except for Google's models.
    if tokens.total:
        is_inside = tokens.total == input + output + read + write
    else:
        is_inside = bool(_EARLY.match(version or "")) and "gemini" not in (talk.model or "")
    talk.usage(input, output if is_inside and reasoning <= output else output + reasoning, read, write, cost)


def _add_call(talk: Talk, name: str | None, state: State) -> None:
    shell = name in ("bash", "shell")
    talk.call(None, name, state.input, command_of(mapping(state.input).get("command")) if shell else None)
    talk.advance(state.time.end)
    error = text_of(state.error) or string(mapping(state.error).get("message"))
    report = _report(state, error, shell=shell)
    if state.time.start and state.time.end and 0 <= state.time.end - state.time.start < 1e12:
        report.seconds = (state.time.end - state.time.start) / 1000
    talk.result(None, report)
    if report.status == "refused":
        talk.prompt(error.partition("with the following feedback: ")[2], "refusal")
    elif name == "question":
        talk.prompt(text_of(mapping(state.metadata or state.structured).get("answers")), "answer")


def _report(state: State, error: str, *, shell: bool) -> Report:
    if state.status == "error":
        if _REFUSED.match(error):
            return Report("refused", "")
        if error.startswith(_STOPPED):
            return Report("stopped", "")
        # A command that ran is "completed", whatever its exit code.
        return Report("blocked" if shell or _DENIED.match(error) else "failed", error)
    if state.status != "completed":
        return Report("running", "")
    output = text_of(state.output or state.content)
    if not shell:
        return Report("ok", output)
    if ended := exited(mapping(state.metadata or state.structured).get("exit"), output):
        return ended
    if "User aborted the command" in output[-300:]:
        return Report("stopped", output)
    return Report("failed" if "after exceeding timeout" in output[-500:] else "unknown", output)
