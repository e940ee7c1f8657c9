"""One model at work on a match's task."""

import logging
import threading
from contextlib import suppress
from typing import Any

from fieldlift.agent import Agent, Bash, Journal, Pricing, Result, Stop, Toolbox, Transcript
from fieldlift.arena import views
from fieldlift.arena.blind import Blind
from fieldlift.arena.brief import Brief
from fieldlift.arena.pulse import Pulse
from fieldlift.arena.seat import Ended, Seat
from fieldlift.arena.views import File, SideView, State
from fieldlift.arena.workspace import SETTINGS, Results, Workspace
from fieldlift.errors import FieldliftError
from fieldlift.llm import Endpoint, EndpointError
from fieldlift.sandbox import SandboxError
from fieldlift.session import Assignment, Header, Notice

_STOPS: dict[Stop, str] = {"steps": "It has used all of its steps.", "time": "It has used all of its time."}

log = logging.getLogger("fieldlift")


class _Sealed(Transcript):
    """Stored only at the end: until then a list of sessions, or any count, would give the model away."""

    def save(self) -> None:
        pass


class _Stoppable:
    """The shell. A command that the person cuts short is recorded as stopped, and not as failed."""

    spec = Bash.spec

    def __init__(self, workspace: Workspace, seat: Seat) -> None:
        self._bash, self._workspace, self._seat = Bash(workspace.box, SETTINGS.timeout), workspace, seat

    def __call__(self, arguments: dict[str, Any], seconds: float) -> Result:
        return self._seat.attend(lambda: self._bash(arguments, seconds), self._workspace.box.interrupt)


class Side:
    def __init__(
        self,
        draw: Assignment,
        endpoint: Endpoint,
        workspace: Workspace,
        journal: Journal,
        pulse: Pulse,
        blind: Blind,
    ) -> None:
        self.model, self._workspace, self._blind = endpoint.model, workspace, blind
        header = Header(key="", population="interactive", project="arena", model=self.model, assignment=draw)
        self.transcript: Transcript = _Sealed(journal, header)
        self.seat = Seat(self.transcript, pulse, blind, self._collect)
        self.results = Results({}, {})
        tools, pricing = Toolbox([_Stoppable(workspace, self.seat)]), Pricing(journal.scorer.config)
        self._agent = Agent(endpoint, tools, self.transcript, pricing, self.seat)

    def start(self, brief: Brief) -> None:
        self._agent.plan_first = brief.plan
        self._thread = threading.Thread(target=self._run, args=(brief.task,), daemon=True)
        self._thread.start()

    def join(self) -> None:
        self._thread.join()

    def view(self, skip: int, *, is_over: bool) -> SideView:
        seat, results = self.seat, self.results
        files = [
            File(number, made.name, len(made.content), made.content != results.exact[number].content)
            for number, made in (results.exact if is_over else results.blind).items()
        ]
        if is_over:
            told = views.entries(self.transcript.events)[skip:]
            return SideView("over", told, "", "", files, results.left_out, self.model, self.transcript.id)
        draft = self._blind.draft(seat.draft)
        return SideView(seat.state, seat.entries[skip:], draft, seat.queued, files, results.left_out)

    def _run(self, task: str) -> None:
        outcome: tuple[State, str] | None = "failed", ""
        try:
            outcome = "stopped", _STOPS.get(self._agent.run(task), "")
        except Ended:
            outcome = None
        except EndpointError:
            pass  # the agent has noted it
        except Exception as error:
            if not isinstance(error, FieldliftError):
                log.exception("A match in the arena failed; please report this.")
            self.seat.see(self.transcript.add(Notice(key="", kind="gap", text=str(error))))
        with suppress(SandboxError), self._workspace.box:  # what was done so far is handed back all the same
            self._collect()
        if outcome:
            self.seat.settle(*outcome)

    def _collect(self) -> None:
        self.results = self._workspace.results(self._blind)
