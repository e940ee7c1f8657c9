"""The agent: ask the model, run its calls, tell it what happened, and ask again."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import msgspec
from msgspec.structs import replace

from fieldlift.agent.budget import Budget, Spent, StallDetector, Stop
from fieldlift.agent.context import GO_AHEAD, Context
from fieldlift.agent.person import Interrupted, Person
from fieldlift.agent.pricing import Pricing
from fieldlift.agent.tools import Result, Toolbox
from fieldlift.agent.transcript import E, Transcript
from fieldlift.llm import Call, Completion, Endpoint, EndpointError, Message, ToolSpec
from fieldlift.monitor.trouble import Rescue
from fieldlift.session import Interrupt, Notice, Prompt, Response, ToolResult, Usage

_RESUMABLE = ("done", "interrupted", "retries", "repetition")
_BYTES_A_TOKEN = 3  # few, so that a guess at the cost errs high
_NOT_FINISHED = "The user interrupted, so this call was stopped or never ran."


@dataclass
class Agent:
    """One session. A failure of the endpoint, the sandbox or the store is raised, and is no stop reason."""

    endpoint: Endpoint
    tools: Toolbox
    transcript: Transcript
    pricing: Pricing
    person: Person = field(default_factory=Person)
    budget: Budget = field(default_factory=Budget)
    plan_first: bool = False
    rescue: Rescue | None = None
    spent: Spent = field(default_factory=Spent)

    def __post_init__(self) -> None:
        self._context = Context(has_tools=bool(self.tools.specs))

    def run(self, task: str, pictures: Sequence[str] = ()) -> Stop:
        self._note(Prompt(key="", text=task))
        self._context.said(task, pictures)
        while True:
            try:
                stop = self._work()
            except (Interrupted, KeyboardInterrupt):
                self._note(Interrupt(key=""))
                stop = "interrupted"
            finally:
                self.transcript.save()
            if stop not in _RESUMABLE or not (reply := self.person.reply()):
                return stop
            self._context.said(reply)
            if handover := self._heard(reply, "typed"):
                return handover

    def _work(self) -> Stop:
        stalls, is_confirmed = StallDetector(self.budget.retries), not self.plan_first
        while not (stop := self.spent.exhausts(self.budget)):
            if not is_confirmed:
                is_confirmed, stop = self._plan()
            elif not (answer := self._ask(self._context.for_work(), self.tools.specs)).calls:
                self._context.stepped(answer, [])
                stop = "done"
            else:
                stop = stalls.after([call.function for call in answer.calls], self._act(answer))
                if not stop and (said := self.person.interject(self.spent.steps)):
                    self._context.said(said)
                    is_confirmed, stop = not self.plan_first, self._heard(said, "midturn")
            if stop:
                break
        return stop

    def _plan(self) -> tuple[bool, Stop | None]:
        """Proposes a plan. Returns whether it was confirmed, and any reason to stop."""
        plan = self._ask(self._context.for_plan(), None).text
        self.transcript.save()
        verdict = self.person.review(plan)
        if verdict is True:
            self._note(Prompt(key="", kind="plan", text=GO_AHEAD))
            self._context.confirmed(plan)
            return True, None
        self._note(Interrupt(key=""))  # turning a plan down is pushback, however politely it is put
        if not verdict:
            return False, "declined"
        self._context.rejected(plan, verdict)
        return False, self._heard(verdict, "refusal")

    def _ask(self, messages: Sequence[Message], tools: Sequence[ToolSpec] | None) -> Completion:
        """With None for tools it asks for a plan, of which any call is only a line."""
        model, listener = self.endpoint.model, self.person.hear if self.person.streams else None
        try:
            answer = self.person.attend(lambda: self.endpoint.chat(messages, tools or (), listener=listener))
        except EndpointError as error:
            self._note(Notice(key="", kind="api_error", text=str(error)))
            raise
        if tools is None:
            answer = answer.in_words()
        self.spent.steps += 1
        self.spent.seconds += answer.seconds
        if self.budget.cost is not None:
            self.spent.cost += self.pricing.cost(answer.usage or _guess(messages, answer), model) or 0
        if answer.usage:
            self._note(replace(answer.usage, model=model))
        if answer.text or not answer.calls:
            self._note(Response(key="", model=model, text=answer.text))
        return answer

    def _act(self, answer: Completion) -> list[Result]:
        results: list[Result] = []
        try:
            for call in answer.calls:
                results.append(self._call(call))
        finally:
            told = [result.told or result.output for result in results]
            self._context.stepped(answer, told + [_NOT_FINISHED] * (len(answer.calls) - len(told)))
        self.transcript.save()
        return results

    def _call(self, asked: Call) -> Result:
        call, fault = self.tools.read(asked.function)
        call, started = self._note(replace(call, model=self.endpoint.model)), time.monotonic()
        result = Result("stopped", "")
        try:
            if fault:
                result = Result("failed", fault)
            elif (left := self.budget.seconds - self.spent.seconds) > 0:
                result = self.tools.run(call, left)
        finally:
            self.spent.seconds += (took := time.monotonic() - started)
            self._note(
                ToolResult(
                    key="",
                    call=call.key,
                    status=result.status,
                    exit_code=result.exit_code,
                    output=result.output,
                    seconds=took,
                )
            )
        return result

    def _heard(self, text: str, kind: Literal["typed", "midturn", "refusal"]) -> Stop | None:
        """Notes the person's words. One correction too many brings the fallback model, or a hand-over."""
        self._note(Prompt(key="", kind=kind, text=text))
        self.transcript.save()
        if not (self.rescue and (notice := self.transcript.trouble(self.rescue))):
            return None
        self.person.see(notice)
        if notice.kind == "handover":
            return "handover"
        self.endpoint.model = self.rescue.fallback or self.endpoint.model
        return None

    def _note(self, event: E) -> E:
        self.person.see(placed := self.transcript.add(event))
        return placed


def _guess(messages: Sequence[Message], answer: Completion) -> Usage:
    """So that a cost budget holds where the endpoint counts no tokens."""
    sent, received = (len(msgspec.json.encode(part)) for part in (messages, (answer.text, answer.calls)))
    return Usage(key="", input=sent // _BYTES_A_TOKEN, output=received // _BYTES_A_TOKEN)
