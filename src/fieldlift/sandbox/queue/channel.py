"""A two-way channel between one caller and one sandbox's worker, over NATS JetStream.

Each end has an address that is used for one sandbox only, so no other worker can be handed its commands.
Messages go in numbered parts, and a part that comes again is dropped: so each arrives once, in order.
"""

import asyncio
import uuid
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from fieldlift.errors import InputError
from fieldlift.sandbox.records import SandboxLost, SandboxUnavailable

try:
    from nats.aio.client import Client
    from nats.aio.msg import Msg
    from nats.errors import Error as NatsError
    from nats.errors import NoRespondersError
    from nats.js import api
    from nats.js.errors import NoStreamResponseError, NotFoundError, ServiceUnavailableError
except ImportError:
    raise SandboxUnavailable('A queue needs an extra. In the clone, run: pip install ".[agent]"') from None

STREAM = "FIELDLIFT"
WORKERS = "workers"  # the address of whichever worker is free
FAILURES = (NatsError, TimeoutError, OSError)
_DAY = 86_400
_HEADERS = 1024  # bytes left free in each message

# The other end is asked once a beat whether it is there. It counts as gone after so many beats:
BEAT = 0.5
_ABSENT = 6  # without a connection to the server
_UNCLAIMED = 20  # the same, while no worker has been seen
_SILENT = 30  # without an answer, or with the server out of reach


def mailbox(address: str) -> str:
    return f"fieldlift.mail.{address}"


def heartbeat(address: str) -> str:
    return f"fieldlift.pulse.{address}"


def shown(url: str) -> str:
    """The URL without its password. One that is not for NATS raises an `InputError`."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("nats", "tls") and parts.hostname and parts.port != 0:
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    raise InputError("The queue must be the URL of a NATS server, such as nats://127.0.0.1:4222.")


async def connect(url: str) -> Client:
    """The first attempt must succeed. After that it reconnects for as long as it takes."""
    server, client = shown(url), Client()
    refused: asyncio.Future[Any] = asyncio.Future()

    async def note(error: Exception) -> None:
        if not refused.done():
            refused.set_result(error)

    connecting = asyncio.ensure_future(
        client.connect(
            url, error_cb=note, connect_timeout=5, max_reconnect_attempts=-1, reconnect_time_wait=1
        )
    )
    await asyncio.wait([connecting, refused], return_when=asyncio.FIRST_COMPLETED)
    try:
        if not connecting.done():
            connecting.cancel()
            raise refused.result()
        connecting.result()
        await ensure_stream(client)
    except Exception as error:
        with suppress(Exception):
            await client.close()
        if isinstance(error, ServiceUnavailableError):
            raise SandboxUnavailable(f"{server} has no JetStream. Start nats-server with -js.") from None
        why = "it refused the user or password" if "uthoriz" in str(error) else str(error) or "no answer"
        raise SandboxUnavailable(
            f"The queue at {server} cannot be used: {why}. Check the URL, and that `nats-server -js` runs."
        ) from None
    return client


async def ensure_stream(client: Client) -> None:
    """One that exists is left as it is, so that its operator may replicate it."""
    try:
        await client.jetstream().stream_info(STREAM)
    except NotFoundError:
        await client.jetstream().add_stream(
            name=STREAM, subjects=[mailbox("*")], retention=api.RetentionPolicy.WORK_QUEUE, max_age=_DAY
        )


class Channel:
    """The peer is the one given, or else the first that writes."""

    def __init__(self, client: Client, peer: str | None = None) -> None:
        self.address, self.peer = uuid.uuid4().hex, peer
        self._client, self._stream = client, client.jetstream()
        self._inbox: asyncio.Queue[bytes] = asyncio.Queue()
        self._parts: list[bytes] = []
        self._sent = self._received = 0
        self._sending = asyncio.Lock()
        self._subscriptions: list[Any] = []

    async def open(self) -> None:
        self._subscriptions.append(
            await self._client.subscribe(heartbeat(self.address), cb=self._answer_heartbeat)
        )
        config = api.ConsumerConfig(max_ack_pending=1, ack_wait=4 * BEAT, inactive_threshold=600)
        self._subscriptions.append(
            await self._stream.subscribe(
                mailbox(self.address), cb=self._take, durable=self.address, stream=STREAM, config=config
            )
        )

    async def offer(self, data: bytes) -> None:
        """Leaves one short message for whichever worker is free first."""
        await self._publish(WORKERS, data, {"Nats-Msg-Id": self.address})

    async def send(self, data: bytes) -> None:
        assert self.peer
        size = self._client.max_payload - _HEADERS
        async with self._sending:
            for start in range(0, len(data) or 1, size):
                self._sent += 1
                headers = {
                    "Nats-Msg-Id": f"{self.address}.{self._sent}",
                    "Part": str(self._sent),
                    "More": str(int(start + size < len(data))),
                }
                await self._publish(self.peer, data[start : start + size], headers)

    async def receive(self) -> bytes:
        """Waits for as long as the other end lives."""
        absent = silent = beats = 0
        while absent < (_ABSENT if self.peer else _UNCLAIMED) and silent < _SILENT:
            with suppress(TimeoutError):
                async with asyncio.timeout(BEAT):
                    return await self._inbox.get()
            alive = await self.peer_is_there()
            absent = absent + 1 if alive is False else 0
            silent = 0 if alive else silent + 1
            if alive and (beats := beats + 1) % _ABSENT == 0:
                await self._confirm_mailbox()
        if not self._client.is_connected:
            raise SandboxLost("The queue's server went away. Start it, and run the task again.")
        if self.peer is None:
            raise SandboxUnavailable("No worker is on this queue. Start one: fieldlift worker --queue URL")
        raise SandboxLost(
            "The worker stopped, and its sandbox with it. Nothing was run twice. Run the task again."
        )

    async def peer_is_there(self) -> bool | None:
        """None if there is no telling."""
        try:
            answer = await self._client.request(
                heartbeat(self.peer or WORKERS), self.address.encode(), 2 * BEAT
            )
        except NoRespondersError:
            return False
        except FAILURES:
            return None
        return answer.data == b"yes"

    async def close(self) -> None:
        with suppress(*FAILURES):
            for subscription in self._subscriptions:
                await subscription.unsubscribe()
            if self._client.is_connected:
                await self._stream.delete_consumer(STREAM, self.address)
                await self._stream.purge_stream(STREAM, subject=mailbox(self.address))

    async def _confirm_mailbox(self) -> None:
        with suppress(*FAILURES):
            try:
                await self._stream.consumer_info(STREAM, self.address)
            except NotFoundError:
                raise SandboxLost("The queue's server lost its messages. Run the task again.") from None

    async def _publish(self, address: str, data: bytes, headers: dict[str, str]) -> None:
        for _ in range(_SILENT):
            try:
                await self._stream.publish(
                    mailbox(address), data, 4 * BEAT, headers={**headers, "From": self.address}
                )
                return
            except (TimeoutError, NoStreamResponseError):  # The server may be restarting.
                await asyncio.sleep(BEAT)
            except FAILURES as error:
                raise SandboxLost(f"The queue refused a message: {error}. Check its storage.") from None
        raise SandboxLost("The queue's server went away. Start it, and run the task again.")

    async def _take(self, message: Msg) -> None:
        headers = message.headers or {}
        self.peer = self.peer or headers.get("From")
        if headers.get("From") == self.peer and headers.get("Part") == str(self._received + 1):
            self._received += 1
            self._parts.append(message.data)
            if headers.get("More") == "0":
                self._inbox.put_nowait(b"".join(self._parts))
                self._parts.clear()

    async def _answer_heartbeat(self, message: Msg) -> None:
        """A second worker that took the same offer hears no, and lets go."""
        await message.respond(b"yes" if self.peer in (None, message.data.decode()) else b"no")
