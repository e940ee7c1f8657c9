"""One attempt by one model at one task. Whatever fails besides the model is an error, and never its zero."""

import threading
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from fieldlift import store
from fieldlift.agent import Journal, Transcript
from fieldlift.errors import FieldliftError, StoreError
from fieldlift.evals import rubric
from fieldlift.evals.playing import Player
from fieldlift.evals.scripted import Cancelled
from fieldlift.evals.stage import SetupError
from fieldlift.evals.tasks import Task
from fieldlift.ingest.workers import ClusterError
from fieldlift.llm import Endpoint, EndpointError
from fieldlift.sandbox import SandboxError, SandboxLost, SandboxUnavailable
from fieldlift.session import Check, Header
from fieldlift.store.evals import Run, Trial

_CULPRITS = {
    EndpointError: "endpoint",
    rubric.JudgeError: "judge",
    SetupError: "setup",
    SandboxError: "sandbox",
}


@dataclass(frozen=True)
class TrialRunner:
    """Plays, scores and stores the trials of one `eval run`."""

    journal: Journal
    player: Player
    judge: Endpoint | None = None
    stopping: threading.Event = field(default_factory=threading.Event)

    def attempt(
        self, run: Run, endpoint: Endpoint, task: Task, repeat: int
    ) -> tuple[Trial, Exception | None]:
        """The trial, which is stored by now, and its error. A lost sandbox gets one fresh start."""
        trial, error = self._attempt(run, endpoint, task, repeat)
        if isinstance(error, SandboxLost):
            return self._attempt(run, endpoint, task, repeat)
        return trial, error

    def _attempt(
        self, run: Run, endpoint: Endpoint, task: Task, repeat: int
    ) -> tuple[Trial, Exception | None]:
        header = Header(key="", population="benchmark", model=run.model, task=task.id, category=task.category)
        transcript, error = Transcript(self.journal, header), None
        trial = Trial(run.id, task.id, repeat, run.tasks[task.id].digest, transcript.id)
        try:
            trial, findings = self._play(trial, endpoint, task, transcript)
        except (Cancelled, ClusterError, StoreError, SandboxUnavailable):
            raise
        except Exception as caught:
            culprit = next(
                (name for kind, name in _CULPRITS.items() if isinstance(caught, kind)), "fieldlift"
            )
            said = str(caught) if isinstance(caught, FieldliftError) else f"fieldlift failed: {caught!r}"
            trial, findings, error = replace(trial, error=culprit), {"problems": [said]}, caught
        if self.stopping.is_set():  # which may be why a check failed
            raise Cancelled
        transcript.add(Check(key="", passed=trial.scored, state=findings or None))
        with transcript.saving() as db:
            store.evals.save(db, trial)
        return trial, error

    def _play(
        self, trial: Trial, endpoint: Endpoint, task: Task, transcript: Transcript
    ) -> tuple[Trial, dict[str, Any]]:
        steps, stop, problems = self.player.play(endpoint, task, transcript, self.stopping)
        findings: dict[str, Any] = {}
        if task.rubric and self.judge and not problems:
            found = rubric.verdict(self.judge, task.rubric, transcript.session)
            trial, findings = replace(trial, judged=True), {"rubric": task.rubric, "judge": found.reason}
            problems += [] if found.passed else [f"The judge: {found.reason or 'it fails the rubric.'}"]
        findings |= {"problems": problems} if problems else {}
        return replace(trial, steps=steps, stop=stop, scored=not problems), findings
