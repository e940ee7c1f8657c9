"""Carries requests from a sandbox's caller, such as the agent, to its owner: a local thread, or a worker."""

from typing import Any, Protocol

from fieldlift.sandbox.queue.messages import Opened, Request


class Queue(Protocol):
    """The way to one open sandbox. Requests are carried out in order, each at most once."""

    opened: Opened

    def ask(self, request: Request) -> Any: ...

    def interrupt(self) -> None: ...

    def close(self) -> None: ...
