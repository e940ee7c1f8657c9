"""The server beside LiteLLM 1.108 and Phoenix 20.26, and under load: `python -m benchmarks.serving`.

Recording and an experiment are on, and the upstream is scripted. The run moves into a network namespace that
has only loopback, since Phoenix binds a port on every interface.
"""

import asyncio
import itertools
import json
import os
import random
import secrets
import sqlite3
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from statistics import fmean, median

import aiohttp
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks import telling
from benchmarks.peers import installed, offline
from benchmarks.processes import command, gateway, served, started

PEERS = {
    "latency": ("litellm[proxy]==1.108.0",),
    "spans": ("arize-phoenix==20.26.0", "setuptools<81", "opentelemetry-sdk==1.45.0"),
}
KEY = f"sk-{secrets.token_hex(32)}"  # LiteLLM does not start without one


async def chat(client, url, session, turn=0, **fields):
    """Seconds until the reply is whole."""
    history = [{"role": "system", "content": "You are a careful assistant. " * 20}]
    for number in range(turn + 1):
        history += [{"role": "assistant", "content": ("word " * 50).strip()}] * bool(number)
        history.append({"role": "user", "content": f"Please look at step {number} of {session}."})
    body = json.dumps({"model": "alpha-2", "messages": history} | fields)
    headers = {"X-Session-Id": session, "Content-Type": "application/json", "Authorization": f"Bearer {KEY}"}
    began = time.perf_counter()
    async with client.post(f"{url}/v1/chat/completions", data=body, headers=headers) as reply:
        words = sum([chunk.count(b"\n\n") async for chunk in reply.content.iter_any()])
    assert reply.status == 200
    assert not fields.get("stream") or words >= fields.get("max_tokens", 50) - 1
    return time.perf_counter() - began


async def latency(home, client):
    """Latency: sessions of five turns, one request at a time, in alternating blocks of 50 for each server."""
    rows = []
    with gateway(home) as (upstream, ours, _):
        model = {"model": "openai/alpha-2", "api_base": f"{upstream}/v1", "api_key": "none"}
        (home / "litellm.yaml").write_text(
            json.dumps({"model_list": [{"model_name": "alpha-2", "litellm_params": model}]})
        )
        peer = [installed(*PEERS["latency"]) / "litellm", "--config", "litellm.yaml", "--telemetry", "False"]
        with started(
            home,
            [*peer, "--host", "127.0.0.1", "--port", "{port}"],
            LITELLM_LOCAL_MODEL_COST_MAP="True",
            LITELLM_MASTER_KEY=KEY,
        ) as (theirs, _):
            for stream in (False, True):
                times = {url: [] for url in (upstream, ours, theirs)}
                for block, url in itertools.product(range(7), times):
                    took = [
                        await chat(client, url, f"{stream}-{block}-{n // 5}", n % 5, stream=stream)
                        for n in range(50)
                    ]
                    times[url] += took * bool(block)  # the first block warms up
                    await asyncio.sleep(0.2)  # so that no server's background work falls on another's block
                for name, measure in (("median", median), ("mean", fmean)):
                    direct, own, other = (1000 * measure(values) for values in times.values())
                    what, ratio = (
                        f"{name}, {'in a stream of 50 chunks' if stream else 'plain'}",
                        (other - direct) / (own - direct),
                    )
                    rows.append([what, f"{own - direct:.2f}", f"{other - direct:.1f}"])
                    yield (
                        f"Added latency beside LiteLLM's: {what}",
                        f"1/{ratio:.0f}",
                        "At most 1/8",
                        ratio >= 8,
                    )
        turns = sum(row["human_turns"] for row in command(home, "sessions"))
    telling.table(["Milliseconds added", "fieldlift", "LiteLLM"], rows)
    yield "Turns recorded meanwhile", turns, "All 700", turns == 700


def export(first, count):
    """LLM spans as OpenInference writes them: five to a session, each with its history."""
    request, chance = ExportTraceServiceRequest(), random.Random(first)
    spans = request.resource_spans.add().scope_spans.add().spans
    for number in range(first, first + count):
        session, turn = divmod(number, 5)
        began = time.time_ns() + number * 10**6
        span = spans.add(trace_id=chance.randbytes(16), span_id=chance.randbytes(8), name="ChatCompletion")
        span.start_time_unix_nano, span.end_time_unix_nano = began, began + 10**5
        texts = [
            f"Message {position} of session {session}. " + "word " * 30 for position in range(2 * turn + 2)
        ]
        fields = {"openinference.span.kind": "LLM", "session.id": f"s{session}", "llm.model_name": "alpha-2"}
        for position, text in enumerate(texts):
            where = "output_messages.0" if position == len(texts) - 1 else f"input_messages.{position}"
            fields[f"llm.{where}.message.role"] = ("user", "assistant")[position % 2]
            fields[f"llm.{where}.message.content"] = text
        for key, value in fields.items():
            span.attributes.add(key=key).value.string_value = value
        for key in ("prompt", "completion"):
            span.attributes.add(key=f"llm.token_count.{key}").value.int_value = 40
    return request.SerializeToString()


async def stored_a_second(client, url, total, is_stored):
    """After one export to warm up, in exports of 500 from two senders."""

    async def send(bodies):
        for body in bodies:
            async with client.post(
                f"{url}/v1/traces", data=body, headers={"Content-Type": "application/x-protobuf"}
            ) as reply:
                assert reply.status == 200, reply.status

    async def until(count):
        while not is_stored(count):
            await asyncio.sleep(0.05)

    await send([export(0, 50)])
    await until(50)
    bodies, began = iter([export(first, 500) for first in range(50, 50 + total, 500)]), time.perf_counter()
    await asyncio.gather(send(bodies), send(bodies))
    await until(50 + total)
    return total / (time.perf_counter() - began)


async def spans(home, client):
    """Spans: OpenInference model spans that each repeat their history, in exports of 500. Phoenix
    acknowledges before it stores, so its database is watched.
    """
    with served(home) as (url, _):
        ours = await stored_a_second(client, url, 20_000, lambda count: True)
    answers = sum(row["tokens"]["output"] for row in command(home, "sessions")) // 40

    def has(count):
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(f"file:{home}/.phoenix/phoenix.db?mode=ro", uri=True)) as db,
        ):
            return db.execute("SELECT count(*) FROM spans").fetchone()[0] >= count

    quiet = {"PHOENIX_TELEMETRY_ENABLED": "false", "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false"}
    peer = [installed(*PEERS["spans"]) / "phoenix", "serve"]
    with started(home, peer, PHOENIX_HOST="127.0.0.1", PHOENIX_PORT="{port}", **quiet) as (url, _):
        theirs = await stored_a_second(client, url, 1000, has)
    telling.table(["", "fieldlift", "Phoenix"], [["Spans stored a second", f"{ours:,.0f}", f"{theirs:,.0f}"]])
    yield "Spans a second beside Phoenix", f"{ours / theirs:.0f} times", "At least 50", ours >= 50 * theirs
    yield "Spans stored", f"{answers:,}", "All 20,050", answers == 20_050


async def streams(home, client):
    """Streams: six waves of 200 streams at once, each of 500 chunks 10 ms apart."""
    with gateway(home) as (_, url, process):
        peaks = []
        for wave in range(6):
            calls = (
                chat(client, url, f"{wave}-{n}", stream=True, max_tokens=500, seed=10) for n in range(200)
            )
            running, peak = asyncio.gather(*calls), 0
            while not running.done():
                peak = max(peak, process.memory_info().rss)
                await asyncio.sleep(0.1)
            await running
            peaks.append(peak / 2**20)
        await asyncio.sleep(1)
        sessions = len(command(home, "sessions"))
    yield (
        "Peak MB in each wave",
        ", ".join(f"{peak:.0f}" for peak in peaks),
        "Flat",
        peaks[-1] < 1.05 * peaks[1],
    )
    yield "Streams recorded", f"{sessions:,}", "All 1,200", sessions == 1200


async def kills(home, client):
    """Kills: twenty times `kill -9` under eight senders of steps and spans, while another process lists the
    sessions.
    """
    acknowledged, numbers, chance = set(), itertools.count(), random.Random(0)

    async def send(url):
        with suppress(aiohttp.ClientError):
            for number in numbers:
                step = json.dumps({"session_id": f"s{number}", "user_input": "Hi", "model_output": "Hello"})
                path, body = ("api/steps", step) if number % 2 else ("v1/traces", export(5 * number, 5))
                async with client.post(
                    f"{url}/{path}", data=body, headers={"Content-Type": "application/x-protobuf"}
                ) as reply:
                    acknowledged.update([f"s{number}"] * (reply.status == 200))

    for _ in range(20):
        with served(home) as (url, process):
            senders = asyncio.gather(*(send(url) for _ in range(8)))
            await asyncio.to_thread(command, home, "sessions")
            await asyncio.sleep(chance.uniform(0, 0.3))
            process.kill()
            await senders
    lost = acknowledged - {row["id"] for row in command(home, "sessions")}
    yield f"Lost to kills, of {len(acknowledged):,} acknowledged requests", len(lost), "None", not lost


def as_part(measure):
    async def rows():
        with tempfile.TemporaryDirectory() as home:
            async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as client:
                return [row async for row in measure(Path(home), client)]

    def part():
        return asyncio.run(rows())

    part.__name__, part.__doc__ = measure.__name__, measure.__doc__
    return part


def go_offline():
    for name in PEERS.keys() & (sys.argv[1:] or PEERS):
        installed(*PEERS[name])
    if not (prefix := offline()):
        sys.exit("This benchmark needs `unshare` with network namespaces, and `ip`.")
    again = [*prefix, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *sys.orig_argv]
    os.execvpe(again[0], again, os.environ | {"BENCHMARK_OFFLINE": "1"})


if __name__ == "__main__":
    if "BENCHMARK_OFFLINE" not in os.environ:
        go_offline()
    telling.run(__doc__, map(as_part, (latency, spans, streams, kills)))
