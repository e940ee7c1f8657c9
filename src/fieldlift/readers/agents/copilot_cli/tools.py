"""Copilot CLI's tool results. `success` is true for a command that failed; only its last line tells."""

import re

from fieldlift.readers.agents.copilot_cli.records import Data
from fieldlift.readers.agents.talk import Talk
from fieldlift.readers.base import text_of
from fieldlift.readers.messages.items import mapping
from fieldlift.readers.report import Report, exited

SHELLS = ("bash", "powershell")

_EXIT = re.compile(r"<(?:[^<>\n]{0,80} )?(?:exited|completed) with exit code (-?\d{1,10})>\s*\Z")
_RUNNING = re.compile(r"<command [^<>\n]{0,60}?(?:shellId|sessionId|id):? ([\w-]+)[^<>]{0,400}>\s*\Z")
_ANSWERS = ("User selected: ", "User responded: ")


class Shells:
    """Joins the late end of a command to the call that started it."""

    def __init__(self, talk: Talk) -> None:
        self.by_person: set[str | None] = set()  # the calls that the person ran, not the model
        self._talk = talk
        self._running: dict[str, str | None] = {}  # a shell's id, and its command's call

    def completed(self, data: Data) -> None:
        talk, id = self._talk, data.tool_call_id
        text = text_of(mapping(data.result).get("content"))
        if id in self.by_person:
            return
        if data.success is False:
            self._failed(id, data.error)
        elif talk.is_shell(id):
            talk.result(id, self._command_report(id, text, mapping(data.shell_execution).get("exitCode")))
        else:
            talk.result(id, Report("ok", text))
            self._followed(id, text)

    def notified(self, kind: dict[str, object]) -> None:
        self._end(str(kind.get("shellId")), _ended("", kind.get("exitCode")))

    def _command_report(self, id: str | None, text: str, code: object) -> Report:
        if report := _ended(text, code):
            return report
        if running := _RUNNING.search(text[-600:]):
            self._running[running[1]] = id
        return Report("running" if running else "unknown", text)

    def _failed(self, id: str | None, error: object) -> None:
        text = text_of(mapping(error).get("message", error))
        code = mapping(error).get("code")
        if text.startswith("The user rejected") or code == "rejected":
            self._talk.result(id, Report("refused", ""))
            self._talk.prompt(text.partition("User feedback: ")[2], "refusal")
        else:
            never_ran = code == "denied" or self._talk.is_shell(id)
            self._talk.result(id, Report("blocked" if never_ran else "failed", text))

    def _followed(self, id: str | None, text: str) -> None:
        if not (call := self._talk.calls.get(id)):
            return
        given = mapping(call.arguments)
        shell = str(given.get("shellId", given.get("sessionId")))
        if call.name == "ask_user" and text.startswith(_ANSWERS):
            self._talk.prompt(text.partition(": ")[2], "answer")
        elif call.name.partition("_")[2] in SHELLS:
            self._end(shell, Report("stopped", "") if call.name.startswith("stop") else _ended(text))

    def _end(self, shell: str, report: Report | None) -> None:
        if report and shell in self._running:
            # A notification has no output, so a later reading of the shell may still add it.
            call = (
                self._running[shell] if report.exit_code and not report.output else self._running.pop(shell)
            )
            self._talk.result(call, report)


def _ended(text: str, code: object = None) -> Report | None:
    start = max(len(text) - 200, 0)
    stated = _EXIT.search(text, start)
    return exited(stated[1], text[: stated.start()].rstrip()) if stated else exited(code, text)
