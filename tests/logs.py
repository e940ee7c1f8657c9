"""Builders for small logs in each format."""

import json
from datetime import UTC, datetime, timedelta

START = datetime(2026, 3, 2, 9, tzinfo=UTC)


def write(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def at(seconds):
    return (START + timedelta(seconds=seconds)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Claude:
    """A Claude Code log. Each method adds lines and returns the builder."""

    def __init__(self, id="c1", model="claude-opus-4-6", start=0, **envelope):
        self.id, self.model, self.now, self.envelope = id, model, start, envelope
        self.records = []
        self.last_call = None

    def line(self, type, **fields):
        self.now += 1
        uuid = f"{self.id}-{self.envelope.get('agentId', '')}-{len(self.records)}"
        base = {"type": type, "uuid": uuid, "sessionId": self.id, "timestamp": at(self.now)}
        self.records.append(base | {"cwd": "/home/dev1/shop"} | self.envelope | fields)
        return self

    def user(self, content, **fields):
        return self.line("user", message={"role": "user", "content": content}, **fields)

    def block(self, block, message_id=None, output=5, model=None, **fields):
        usage = {"input_tokens": 10, "output_tokens": output, "cache_read_input_tokens": 100}
        message = {"id": message_id or f"msg{len(self.records)}", "model": model or self.model}
        return self.line("assistant", message=message | {"content": [block], "usage": usage}, **fields)

    def says(self, text, **fields):
        return self.block({"type": "text", "text": text}, **fields)

    def calls(self, name, **given):
        self.last_call = f"toolu_{len(self.records)}"
        return self.block({"type": "tool_use", "id": self.last_call, "name": name, "input": given})

    def result(self, text, error=False, **fields):
        block = {"type": "tool_result", "tool_use_id": self.last_call, "content": text, "is_error": error}
        return self.user([block], **fields)

    def bash(self, command, output="", error=False, **fields):
        return self.calls("Bash", command=command).result(output, error, **fields)

    def queue(self, operation, content=None):
        self.line("queue-operation", operation=operation, **({"content": content} if content else {}))
        del self.records[-1]["uuid"]
        return self

    def attach(self, prompt):
        return self.line(
            "attachment", attachment={"type": "queued_command", "prompt": prompt, "commandMode": "prompt"}
        )

    def fork(self, id, declared=False):
        """A new session that starts with a copy of this one's lines."""
        fork = Claude(id, self.model, self.now + 1000)
        mark = {"forkedFrom": {"sessionId": self.id}} if declared else {}
        fork.records = [record | {"sessionId": id} | mark for record in self.records]
        return fork


class Codex:
    """A Codex rollout. Each method adds lines and returns the builder."""

    def __init__(self, id="x1", start=0, **meta):
        self.id, self.now, self.records, self.last_call = id, start, [], None
        self.line("session_meta", **({"id": id, "cwd": "/home/dev1/shop", "source": "cli"} | meta))

    def line(self, envelope, **payload):
        self.now += 1
        self.records.append({"timestamp": at(self.now), "type": envelope, "payload": payload})
        return self

    def model(self, name="gpt-5.4"):
        return self.line("turn_context", model=name, effort="high")

    def event(self, type, **payload):
        return self.line("event_msg", type=type, **payload)

    def item(self, role, text):
        return self.line("response_item", type="message", role=role, content=[{"type": "text", "text": text}])

    def user(self, text):
        return self.model().item("user", text).event("user_message", message=text)

    def says(self, text):
        return self.event("agent_message", message=text).item("assistant", text)

    def call(self, name, output=None, **arguments):
        self.last_call = f"call_{self.id}_{len(self.records)}"
        call = {"name": name, "call_id": self.last_call, "arguments": json.dumps(arguments)}
        self.line("response_item", type="function_call", **call)
        if output is not None:
            self.line("response_item", type="function_call_output", call_id=self.last_call, output=output)
        return self

    def tokens(self, input, cached, output):
        total = {"input_tokens": input, "cached_input_tokens": cached, "output_tokens": output}
        return self.event("token_count", info={"total_token_usage": total, "last_token_usage": total})

    def fork(self, id, **meta):
        """A new thread that starts with this one's history, written again in one burst."""
        fork = Codex(id, self.now + 1000, forked_from_id=self.id, **meta)
        fork.records += [record | {"timestamp": at(fork.now + 0.002)} for record in self.records]
        return fork


def exited(code, output=""):
    return f"Chunk ID: a1\nWall time: 0.5 seconds\nProcess exited with code {code}\nOutput:\n{output}"


def running(process, output=""):
    return (
        f"Chunk ID: a1\nWall time: 1.0 seconds\nProcess running with session ID {process}\nOutput:\n{output}"
    )


def step(turn, session="s1", **fields):
    return {"session_id": session, "turn": turn, "timestamp": at(60 * turn), "model": "alpha-2"} | fields


def shell(command, code=0, output=""):
    return {"model_output": {"command": command}, "execution": {"exit_code": code, "stdout": output}}


GOOD, BAD, PLAIN = "That fixed it.", "No, use the existing helper instead.", "Commit and push."


def talk(session, *replies, day=0, opener="Fix the parser bug", **facts):
    """A step log in which the agent answers once before each reply, and once after the last."""
    steps = [
        step(turn, session, timestamp=at(86_400 * day + 60 * turn), model_output="I changed the handler.")
        | {"user_id": "u1", "project": "shop", "user_feedback": reply}
        | facts
        for turn, reply in enumerate([*replies, None])
    ]
    steps[0]["user_input"] = opener
    return steps


def rivals(days=40, *, better="alpha-2", worse="beta-1", together=True, **facts):
    """One person's sessions on two models, the second of which is corrected far more often."""
    records = []
    for day in range(days):
        for model, bad in ((better, day % 2), (worse, 2 + day % 3)):
            when = day if together or model == worse else day + days
            replies = [BAD] * bad + [GOOD] * (day % 2) + [PLAIN] * (5 - bad)
            usage = {"cost": 0.2 if model == better else 0.05}
            records += talk(f"{model}-{day}", *replies, day=when, model=model, usage=usage, **facts)
    return records
