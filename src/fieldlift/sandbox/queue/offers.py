"""Callers' requests for a sandbox. They wait on the server until a worker has room."""

import asyncio
from contextlib import suppress

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import JetStreamContext, api

from fieldlift.sandbox.queue.channel import BEAT, FAILURES, STREAM, WORKERS, ensure_stream, heartbeat, mailbox
from fieldlift.sandbox.records import SandboxUnavailable

_DELIVERIES = 3  # to workers that do not find its caller, before an offer is dropped


class Offer:
    def __init__(self, message: Msg) -> None:
        self.caller, self.data = (message.headers or {}).get("From", ""), message.data
        self._message = message

    async def accept(self) -> None:
        await self._message.ack()

    async def pass_over(self) -> None:
        """Its caller is not there, though it may only be reconnecting."""
        if self._message.metadata.num_delivered < _DELIVERIES:
            await self._message.nak(delay=4 * BEAT)
        else:
            await self._message.ack()


class Offers:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._subscription: JetStreamContext.PullSubscription | None = None

    async def announce(self) -> None:
        """Tells waiting callers that there is a worker, however busy."""

        async def answer(message: Msg) -> None:
            await message.respond(b"yes")

        try:
            self._subscription = await self._subscribe()
            await self._client.subscribe(heartbeat(WORKERS), queue=WORKERS, cb=answer)
            await self._client.flush()
        except FAILURES as error:
            raise SandboxUnavailable(f"The queue gives no work: {error}. Check this user's rights.") from None

    async def next(self) -> Offer:
        while True:
            try:
                self._subscription = self._subscription or await self._subscribe()
                with suppress(TimeoutError):
                    (message,) = await self._subscription.fetch(timeout=4 * BEAT)
                    if (offer := Offer(message)).caller.isalnum():
                        return offer
                    await message.ack()
                await self._subscription.consumer_info()  # The server may have come back without it.
            except FAILURES:
                if self._subscription:
                    with suppress(*FAILURES):
                        await self._subscription.unsubscribe()
                self._subscription = None
                await asyncio.sleep(BEAT)

    async def _subscribe(self) -> JetStreamContext.PullSubscription:
        await ensure_stream(self._client)
        config = api.ConsumerConfig(ack_wait=10 * BEAT)
        return await self._client.jetstream().pull_subscribe(mailbox(WORKERS), WORKERS, STREAM, config)
