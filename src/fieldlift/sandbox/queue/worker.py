"""A process that owns sandboxes, and takes their commands from NATS."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import MsgspecError, msgpack
from msgspec.structs import replace

from fieldlift.sandbox.queue.channel import FAILURES, Channel, connect, shown
from fieldlift.sandbox.queue.local import LocalQueue
from fieldlift.sandbox.queue.messages import Envelope, Reply, Stop
from fieldlift.sandbox.queue.offers import Offer, Offers
from fieldlift.sandbox.records import SandboxError, SandboxUnavailable
from fieldlift.sandbox.settings import Mount, Settings


@dataclass(frozen=True)
class Grants:
    """What the worker's operator grants. Anyone who can reach the queue may ask for all of it."""

    backend: str = "auto"  # unless the caller names one, as with the image
    image: str | None = None
    network: bool = False
    mounts: tuple[Path, ...] = ()
    secrets: tuple[str, ...] = ()

    def applied(self, asked: Settings) -> Settings:
        mounts = tuple(Mount(str(Path(mount.source).resolve()), mount.target) for mount in asked.mounts)
        lacking = ["--allow-network"] if asked.network and not self.network else []
        lacking += [f"--allow-secret {name}" for name in asked.secrets if name not in self.secrets]
        lacking += [
            f"--allow-mount {mount.source}"
            for mount in mounts
            if not any(Path(mount.source).is_relative_to(allowed.resolve()) for allowed in self.mounts)
        ]
        if lacking:
            raise SandboxUnavailable(f"That is not allowed. Start the worker with {' '.join(lacking)}")
        backend = self.backend if asked.backend == "auto" else asked.backend
        return replace(asked, backend=backend, image=asked.image or self.image, mounts=mounts)


class Worker:
    def __init__(self, grants: Grants, slots: int, log: Callable[[str], None]) -> None:
        self.served = 0
        self._grants, self._slots, self._log = grants, slots, log

    def serve(self, url: str) -> None:
        """Until SIGINT or SIGTERM. It fails at once if no sandbox works here."""
        shown(url)  # refuses a bad URL before a sandbox is tried
        probe = LocalQueue(self._grants.applied(Settings(secrets=self._grants.secrets)))
        probe.close()
        for sentence in probe.opened.unenforced:
            self._log(sentence)
        with suppress(asyncio.CancelledError):
            asyncio.run(self._serve(url, probe.opened.backend))

    async def _serve(self, url: str, backend: str) -> None:
        loop, this = asyncio.get_running_loop(), asyncio.current_task()
        assert this
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, this.cancel)
        loop.set_default_executor(ThreadPoolExecutor(self._slots))
        client = await connect(url)
        try:
            offers = Offers(client)
            await offers.announce()
            self._log(f"Ready for {self._slots} {backend} sandboxes at a time, from {shown(url)}.")
            free = asyncio.Semaphore(self._slots)
            async with asyncio.TaskGroup() as sessions:
                while await free.acquire():
                    offer = await offers.next()
                    session = sessions.create_task(self._session(Channel(client, offer.caller), offer))
                    session.add_done_callback(lambda _: free.release())
        finally:
            with suppress(*FAILURES):
                await client.close()
            # A client that lost its server just now is reconnecting, and can miss being cancelled once.
            while rest := asyncio.all_tasks() - {this}:
                for task in rest:
                    task.cancel()
                await asyncio.wait(rest, timeout=0.1)

    async def _session(self, channel: Channel, offer: Offer) -> None:
        try:
            if await channel.peer_is_there() is False:
                await offer.pass_over()
                return
            await channel.open()
            await channel.send(b"")
            await offer.accept()  # only now, so that it goes to another worker if this one dies first
            await self._own(channel, offer.data)
        except (SandboxError, MsgspecError, *FAILURES):
            self._log(
                f"Dropped sandbox {offer.caller[:8]}: whoever asked for it is gone, or is not understood."
            )
        finally:
            await channel.close()

    async def _own(self, channel: Channel, settings: bytes) -> None:
        name = (channel.peer or "")[:8]
        try:
            box = await asyncio.to_thread(self._open, settings)
        except Exception as error:  # as in `_answer`
            self._log(f"Refused sandbox {name}: {error}")
            await channel.send(msgpack.encode(Reply(0, str(error), type(error).__name__)))
            return
        self.served += 1
        self._log(f"Opened sandbox {name}.")
        answers: set[asyncio.Task[None]] = set()
        try:
            await channel.send(msgpack.encode(Reply(0, box.opened)))
            # It listens while a command runs, since the caller may close the sandbox or die meanwhile.
            while (envelope := msgpack.decode(await channel.receive(), type=Envelope)).request is not None:
                if isinstance(envelope.request, Stop):  # which must not wait behind what it is to stop
                    await asyncio.to_thread(box.interrupt)
                work = asyncio.wrap_future(box.submit(envelope.request))
                answers.add(answer := asyncio.create_task(_answer(channel, envelope.number, work)))
                answer.add_done_callback(answers.discard)
        finally:
            await asyncio.to_thread(box.close)
        await asyncio.gather(*answers)
        await channel.send(msgpack.encode(Reply(envelope.number, None)))
        self._log(f"Closed sandbox {name}.")

    def _open(self, settings: bytes) -> LocalQueue:
        try:
            return LocalQueue(self._grants.applied(msgpack.decode(settings, type=Settings)))
        except MsgspecError as error:
            raise SandboxUnavailable(f"Unknown settings ({error}). Give both ends one version.") from None


async def _answer(channel: Channel, number: int, work: Awaitable[Any]) -> None:
    try:
        reply = Reply(number, await work)
    except Exception as error:  # Whatever it is, the caller must hear of it and the worker must go on.
        reply = Reply(number, str(error), type(error).__name__)
    try:
        await channel.send(msgpack.encode(reply))
    except SandboxError:
        await channel.close()  # The caller then finds this end gone, and does not wait for ever.
