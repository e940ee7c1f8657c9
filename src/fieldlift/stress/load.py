"""Keeps a number of conversations going at once, and notes how each request went."""

import random
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from fieldlift.agent.threads import in_threads
from fieldlift.llm import Completion, Endpoint, EndpointError, Message

# Common enough to be one token each.
_WORDS = """time year people way day man thing life world school state family group country problem hand part
place case week company system program question work number night point home water room area money story
fact month book eye job word business side kind head house service friend power hour game line"""
_ASK = "Write a long story that uses these words."
_ASK_AGAIN = "Go on with the story."

Outcome = Completion | EndpointError


@dataclass(frozen=True)
class Load:
    concurrency: int
    context: int  # tokens in a task's first request
    tasks: int
    steps: int  # requests a task, each with the conversation so far
    most_tokens: int
    seconds: float  # after which no request is begun


@dataclass(frozen=True)
class Conversation:
    outcomes: list[Outcome]
    finished: bool


def generate(
    endpoint: Endpoint, load: Load, progress: Callable[[int, int], None]
) -> tuple[list[Conversation], float]:
    """The conversations that were begun, and the seconds that they took together."""
    filler = " ".join(random.Random(0).choices(_WORDS.split(), k=load.context))
    started, stopping, done = time.monotonic(), threading.Event(), []

    def is_over() -> bool:
        return stopping.is_set() or time.monotonic() - started >= load.seconds

    def prompts() -> Iterator[str]:
        for _ in range(load.tasks):
            if is_over():
                return
            # A start of its own keeps each task out of the server's prompt cache.
            yield f"{secrets.token_hex(6)} {filler}\n{_ASK}"

    def converse(prompt: str) -> Conversation:
        messages = [Message.user(prompt)]
        outcomes: list[Outcome] = []
        while not outcomes or (len(outcomes) < load.steps and not is_over()):
            try:
                answer = endpoint.chat(messages, most_tokens=load.most_tokens, listener=lambda _: None)
            except EndpointError as error:
                return Conversation([*outcomes, error], finished=False)
            outcomes.append(answer)
            messages += [Message("assistant", answer.text), Message.user(_ASK_AGAIN)]
        return Conversation(outcomes, finished=len(outcomes) == load.steps)

    for conversation in in_threads(converse, prompts(), load.concurrency, stopping):
        done.append(conversation)
        progress(len(done), load.tasks)
    return done, time.monotonic() - started
