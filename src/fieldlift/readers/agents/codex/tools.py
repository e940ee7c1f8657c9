"""Codex's tool calls and results. Each shell tool reports its exit code in its own way."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from fieldlift.readers.agents.codex import scripts
from fieldlift.readers.agents.codex.records import Payload
from fieldlift.readers.base import Clock, command_of, decoded, text_of
from fieldlift.readers.report import Report, exited
from fieldlift.session import Event, Prompt, ToolCall, ToolResult

_SHELLS = ("shell", "shell_command", "exec_command", "container.exec", "local_shell")
_HEADED = ("Exit code:", "Chunk ID:", "Command:", "Wall time:", "Process ")
_EXIT = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})$", re.M)
_RUNNING = re.compile(r"^Process running with session ID (\d+)$", re.M)
_SECONDS = re.compile(r"^Wall time: (\d{1,9}(?:\.\d+)?) seconds$", re.M)
_REFUSED = re.compile(r"(?:exec command|patch) rejected by user|exec_command failed.{0,2000}rejected by user")
_NEVER_RAN = (
    "exec_command failed",
    "unsupported call",
    "unsupported custom tool call",
    "failed to parse function",
)
_FAILED = ("apply_patch verification failed", "Script failed", "failed in sandbox", "write_stdin failed")


@dataclass
class _Call:
    key: str
    name: str
    polls: str | None = None  # the process that a `write_stdin` call writes to
    output: list[str] = field(default_factory=list)  # so far, while it runs
    stopped: bool = False
    scripted: int = 0  # how many commands it starts, if it is a script


class Tools:
    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self._calls: dict[str | None, _Call] = {}
        self._processes: dict[str | None, _Call] = {}
        self._scripted: dict[str, _Call] = {}  # the commands of scripts, by their text

    def call(self, body: Payload, scope: str, id: str, model: str | None) -> Iterator[Event]:
        if id in self._calls:
            return
        name = body.name or (body.type or "").removesuffix("_call")
        arguments = decoded(body.arguments) or body.input or body.action
        given = arguments if isinstance(arguments, dict) else {}
        stamp = self.clock.stamp(scope, id)
        call = self._calls[id] = _Call(stamp["key"], name)
        if name == "write_stdin":
            call.polls = str(given.get("session_id"))
            if "\x03" in text_of(given.get("chars")) and (target := self._processes.get(call.polls)):
                target.stopped = True
        command = command_of(given.get("cmd") or given.get("command")) if name in _SHELLS else None
        if name == "exec" and isinstance(arguments, str) and (written := scripts.commands(arguments)):
            call.scripted = max(len(written), arguments.count("tools."))
            for place, command in enumerate(written):
                stamp = self.clock.stamp(scope, id, place) if place else stamp
                self._scripted[command] = _Call(stamp["key"], name)
                yield ToolCall(**stamp, name=name, model=model, command=command)
            return
        yield ToolCall(
            **stamp, name=name, model=model, command=command, arguments=arguments if command is None else None
        )

    def output(self, body: Payload) -> Iterator[Event]:
        if not (call := self._calls.get(body.call_id)):
            return
        text = text_of(body.output)
        report = _script_report(body.output, call.scripted) if call.scripted else report_of(text, call.name)
        if target := self._processes.get(call.polls):
            # The poll itself went well, whatever it learnt about the command.
            yield self._result(call, "output", Report("ok", report.output))
            target.output = [*target.output[:20], *target.output[20:][-20:], report.output]
            if report.exit_code is not None:
                del self._processes[call.polls]
                yield self._result(
                    target, "exit", Report(report.status, "".join(target.output), report.exit_code)
                )
                target.output = []
            return
        if report.process and not call.polls:
            call.output = [report.output]
            self._processes[report.process] = call
        yield self._result(call, "output", report)
        if call.name == "request_user_input" and (answers := _answers(text)):
            yield Prompt(**self.clock.stamp(call.key, "answer"), kind="answer", text=answers)

    def ended(
        self, id: str | None, command: object, status: object, code: object, output: str
    ) -> Iterator[Event]:
        """An end event repeats a result, but is its only record when the process was never polled again."""
        call = self._calls.get(id) or self._scripted.pop(command_of(command), None)
        if call and not call.polls and (report := exited(code, output)):
            yield self._result(call, "end", Report("blocked", output) if status == "declined" else report)

    def mcp_ended(self, body: Payload) -> Iterator[Event]:
        result = body.result if isinstance(body.result, dict) else {}
        answer = result["Ok"] if isinstance(result.get("Ok"), dict) else {}
        if (call := self._calls.get(body.call_id)) and ("Err" in result or answer.get("isError")):
            yield self._result(
                call, "end", Report("failed", text_of(result.get("Err") or answer.get("content")))
            )

    def _result(self, call: _Call, source: str, report: Report) -> ToolResult:
        if call.stopped and report.status == "failed":
            report = replace(report, status="stopped")
        return report.event(call.key, **self.clock.stamp(call.key, source))


def report_of(text: str, tool: str) -> Report:
    if text.startswith(_HEADED):
        # Only the header counts: the output may quote other logs, and so may the command above it.
        start = max(text.find("\nChunk ID:"), 0) if text.startswith("Command:") else 0
        header, _, output = text[start:].partition("\nOutput:")
        ended, running, seconds = (pattern.search(header) for pattern in (_EXIT, _RUNNING, _SECONDS))
        output = output.removeprefix("\n")
        if running:
            return Report("running", output, process=running[1])
        if ended and (report := exited(ended[1], output, float(seconds[1]) if seconds else None)):
            return report
    wrapped = decoded(text) if text.startswith("{") else None
    if isinstance(wrapped, dict) and isinstance(metadata := wrapped.get("metadata"), dict):
        took = metadata.get("duration_seconds")
        took = took if isinstance(took, int | float) else None
        if report := exited(metadata.get("exit_code"), text_of(wrapped.get("output")), took):
            return report
    if _REFUSED.match(text):
        return Report("refused", "")
    if "aborted by user" in text[:60]:
        return Report("stopped", "")
    if text.startswith(_NEVER_RAN):
        return Report("blocked", text)
    # There is no error flag, and "Script completed" says nothing about the commands inside the script.
    return Report("failed" if text.startswith(_FAILED) else "unknown", text)


def _script_report(output: object, calls: int) -> Report:
    """A script's end says nothing of its commands, unless it made one call and printed that call's result."""
    text = text_of(output)
    printed = text.partition("\nOutput:\n")[2].strip()
    if calls == 1 and printed.startswith("{"):
        match decoded(printed):
            case {"exit_code": code, "output": str(said), "wall_time_seconds": _}:
                if ended := exited(code, said):
                    return ended
    report = report_of(text, "exec")
    return report if report.status in ("refused", "stopped") else Report("unknown", printed or text)


def _answers(text: str) -> str:
    match decoded(text):
        case {"answers": dict(answers)}:
            return text_of([answer.get("answers") for answer in answers.values() if isinstance(answer, dict)])
    return ""
