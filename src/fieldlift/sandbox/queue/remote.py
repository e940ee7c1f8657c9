"""The queue to a worker, by NATS."""

import asyncio
from collections.abc import Coroutine
from contextlib import AsyncExitStack, suppress
from itertools import count
from threading import Thread
from typing import Any

from msgspec import MsgspecError, convert, msgpack

from fieldlift.sandbox.queue.channel import FAILURES, Channel, connect
from fieldlift.sandbox.queue.messages import ANSWERS, ERRORS, Envelope, Opened, Reply, Request, Stop
from fieldlift.sandbox.records import SandboxError, SandboxLost, SandboxUnavailable
from fieldlift.sandbox.settings import Settings

_CLOSING = 10  # seconds to wait for the worker to end a command, or close the sandbox


class RemoteQueue:
    """A thread of its own answers the worker's heartbeat, however long the caller thinks."""

    def __init__(self, settings: Settings, url: str) -> None:
        self._numbers = count(1)
        self._lost: SandboxLost | None = None
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._resources = AsyncExitStack()
        self._thread = Thread(target=self._spin, daemon=True)
        self._thread.start()
        try:
            self.opened: Opened = self._call(self._open(settings, url))
        except BaseException:
            self._leave()
            raise

    def ask(self, request: Request) -> Any:
        if self._lost:
            raise self._lost
        try:
            return self._call(self._ask(request, ANSWERS[type(request)]))
        except KeyboardInterrupt:
            with suppress(SandboxError):
                self._call(asyncio.wait_for(self._ask(Stop(), None), _CLOSING))
            raise

    def interrupt(self) -> None:
        """The thread that asked is reading the answers, so this waits for none."""
        with suppress(SandboxError):
            self._call(self._channel.send(msgpack.encode(Envelope(next(self._numbers), Stop()))))

    def close(self) -> None:
        try:
            with suppress(SandboxError):
                if not self._lost:
                    self._call(asyncio.wait_for(self._ask(None, None), _CLOSING))
        finally:
            self._leave()

    async def _open(self, settings: Settings, url: str) -> Any:
        client = await connect(url)
        self._resources.push_async_callback(client.close)
        self._channel = Channel(client)
        self._resources.push_async_callback(self._channel.close)
        await self._channel.open()
        await self._channel.offer(msgpack.encode(settings))
        await self._channel.receive()  # A worker's claim. From here on, its death is noticed.
        return await self._reply(0, Opened)

    async def _ask(self, request: Request | None, answer: Any) -> Any:
        number = next(self._numbers)
        # Half a message would hold up all that follow, so not even Ctrl-C cuts one short.
        await asyncio.shield(self._channel.send(msgpack.encode(Envelope(number, request))))
        return await self._reply(number, answer)

    async def _reply(self, number: int, answer: Any) -> Any:
        # Any other answers a request that was interrupted.
        while (reply := msgpack.decode(await self._channel.receive(), type=Reply)).number != number:
            pass
        if reply.error:
            raise ERRORS.get(reply.error, SandboxError)(f"On the worker: {reply.value}")
        return convert(reply.value, answer)

    def _call(self, work: Coroutine[Any, Any, Any]) -> Any:
        running = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return running.result()
        except SandboxLost as error:
            self._lost = error
            raise
        except FAILURES as error:
            raise SandboxError(f"The queue failed: {error or 'no answer'}. Check its server.") from None
        except MsgspecError:
            raise SandboxUnavailable(
                "The worker's answer is not understood. Give both one version."
            ) from None
        finally:
            running.cancel()

    def _spin(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())
            with suppress(*FAILURES):
                runner.run(self._resources.aclose())

    def _leave(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()
