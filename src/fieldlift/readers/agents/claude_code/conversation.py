"""Turns the lines of one agent's conversation into events.

The four commonest kinds are stamped field by field, since `**clock.stamp()` would take a sixth of the time.
"""

from collections import Counter
from collections.abc import Iterator

from fieldlift.readers.agents.claude_code import prompts, results
from fieldlift.readers.agents.claude_code.records import Block, Line, Message
from fieldlift.readers.base import Clock, status_of, text_of
from fieldlift.session import (
    Event,
    Interrupt,
    Notice,
    Prompt,
    Response,
    ToolCall,
    ToolResult,
    Usage,
    stable_key,
)

_SHELLS = ("Bash", "PowerShell")
_POLLS = ("TaskOutput", "BashOutput")


class Conversation:
    def __init__(self, agent: str | None) -> None:
        self.clock = Clock(agent)
        self.queue = prompts.Queue()
        self._calls: dict[str | None, tuple[str, str, str | None]] = {}  # id: key, tool, the task it polls
        self._tasks: dict[str | None, str] = {}  # background task: its call's key
        self._requests: dict[str | None, str] = {}  # message id: the key of its usage, from its first line
        self._last_reply: str | None = None
        self._queued: Counter[str] = Counter()

    def assistant(self, line: Line, message: Message) -> Iterator[Event]:
        clock, model = self.clock, message.model
        if model == "<synthetic>" or line.is_api_error_message:
            if line.is_api_error_message:
                text = "\n".join(block.text or "" for block in message.blocks)
                yield Notice(**clock.stamp(line.uuid), kind="api_error", text=text)
            return
        self._last_reply = line.uuid
        self._queued.clear()
        for index, block in enumerate(message.blocks):
            if block.type == "text" and block.text and not block.text.isspace():
                yield Response(
                    key=stable_key(line.uuid, index),
                    time=clock.time,
                    seq=clock.tick(),
                    agent=clock.agent,
                    copied=clock.copied,
                    model=model,
                    text=block.text,
                )
            elif block.type == "tool_use" and (block.id is None or block.id not in self._calls):
                yield self._call(line, index, block, model)
        if tokens := message.usage:
            # Every line of a reply repeats its usage. Under one key, the store keeps the fullest.
            request = message.id or line.uuid
            if not (key := self._requests.get(request)):
                key = self._requests[request] = stable_key(line.uuid, "usage")
            yield Usage(
                key=key,
                time=clock.time,
                seq=clock.tick(),
                agent=clock.agent,
                copied=clock.copied,
                model=model,
                input=tokens.input_tokens or 0,
                output=tokens.output_tokens or 0,
                cache_read=tokens.cache_read_input_tokens or 0,
                cache_write=tokens.cache_creation_input_tokens or 0,
                cache_write_hour=(tokens.cache_creation and tokens.cache_creation.ephemeral_1h_input_tokens)
                or 0,
                cost=line.cost if line.cost and line.cost > 0 else None,
            )

    def user(self, line: Line, message: Message) -> Iterator[Event]:
        blocks = message.blocks
        answered, texts = False, []
        for index, block in enumerate(blocks):
            if block.type == "tool_result":
                answered = True
                yield from self._result(line, index, block)
            elif block.type == "text" and block.text:
                texts.append(block.text)
        if texts and not self.clock.agent and any(text.startswith(prompts.INTERRUPT) for text in texts):
            yield Interrupt(**self.clock.stamp(line.uuid, "interrupt"))
        if answered:
            return
        text = "\n".join(text for text in texts if not text.startswith(prompts.INTERRUPT))
        yield from self._late_exit(text)
        found = prompts.classify(text)
        if not found and any(block.type == "image" for block in blocks) and not prompts.unwrap(text):
            found = "typed", "[image]"
        if found and not line.injected:
            kind, words = found
            if kind == "typed":
                self.queue.opened_turn(text)
            yield Prompt(**self.clock.stamp(line.uuid), kind="task" if self.clock.agent else kind, text=words)

    def queued(self, line: Line) -> Iterator[Event]:
        """Follows a queue record or an attachment, the only traces of text typed mid-turn."""
        if line.attachment:
            text = text_of(line.attachment.prompt)
            delivered = self.queue.attach(text) if line.attachment.command_mode in ("prompt", None) else None
        else:
            text = text_of(line.content)
            delivered = self.queue.apply(line.operation, text)
        yield from self._late_exit(text)
        found = prompts.classify(delivered or "")
        if found and found[0] == "typed" and not self.clock.agent and prompts.is_midturn_prompt(found[1]):
            # Queue records have no uuid, so the message is known by the reply that it followed.
            words = found[1]
            self._queued[words] += 1
            identity = self._last_reply or line.session_id, words, self._queued[words]
            yield Prompt(**self.clock.stamp(*identity), kind="midturn", text=words)

    def _call(self, line: Line, index: int, block: Block, model: str | None) -> ToolCall:
        key, name, clock = stable_key(line.uuid, index), block.name or "", self.clock
        given = block.input if isinstance(block.input, dict) else {}
        polled = text_of(given.get("task_id") or given.get("bash_id")) if name in _POLLS else None
        self._calls[block.id] = key, name, polled
        command, arguments = (text_of(given.get("command")), None) if name in _SHELLS else (None, block.input)
        return ToolCall(
            key=key,
            time=clock.time,
            seq=clock.tick(),
            agent=clock.agent,
            copied=clock.copied,
            name=name,
            model=model,
            command=command,
            arguments=arguments,
        )

    def _result(self, line: Line, index: int, block: Block) -> Iterator[Event]:
        call, tool, polled = self._calls.get(block.tool_use_id, ("", "", None))
        text, clock = text_of(block.content), self.clock
        stamp = clock.stamp
        status, code, output = results.outcome(line, text, error=bool(block.is_error), shell=tool in _SHELLS)
        yield ToolResult(
            key=stable_key(line.uuid, index),
            time=clock.time,
            seq=clock.tick(),
            agent=clock.agent,
            copied=clock.copied,
            call=call,
            status=status,
            exit_code=code,
            output=output,
        )
        if status == "running":
            self._tasks[results.background_task(line.details, text)] = call
        elif status == "stopped" and not self.clock.agent:
            yield Interrupt(**stamp(line.uuid, index, "interrupt"))
        elif status == "refused" and (words := results.refusal_words(text)):
            yield Prompt(**stamp(line.uuid, index, "words"), kind="refusal", text=words)
        elif tool in _POLLS:
            yield from self._late_exit(text, polled)
        elif tool == "AskUserQuestion" and (answers := line.details.answers):
            words = "\n".join(map(str, answers.values()))
            yield Prompt(**stamp(line.uuid, index, "words"), kind="answer", text=words)

    def _late_exit(self, text: str, polled: str | None = None) -> Iterator[Event]:
        if self._tasks and (polled or text.startswith("<")) and (late := results.late_exit(text)):
            task, code, output = late
            if call := self._tasks.get(task or polled):
                stamp = self.clock.stamp(call, "exit", bool(output))
                yield ToolResult(**stamp, call=call, status=status_of(code), exit_code=code, output=output)
