"""The servers of the serving benchmark: a scripted upstream, fieldlift's own, and any other."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

from benchmarks.peers import FIELDLIFT

UPSTREAM = """
import asyncio, json, sys
from aiohttp import web

USAGE = {"prompt_tokens": 20, "completion_tokens": 50, "total_tokens": 70}

async def answer(request):
    body = await request.json()
    about = {"id": "chatcmpl-1", "created": 1, "model": body["model"]}
    if not body.get("stream"):
        message = {"role": "assistant", "content": "word " * 50}
        choice = {"index": 0, "finish_reason": "stop", "message": message}
        return web.json_response(about | {"object": "chat.completion", "choices": [choice], "usage": USAGE})
    reply = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await reply.prepare(request)
    choices = [{"index": 0, "delta": {"content": "word "}}]
    event = about | {"object": "chat.completion.chunk", "choices": choices}
    chunk = f"data: {json.dumps(event)}\\n\\n".encode()
    for _ in range(body.get("max_tokens", 50)):
        await reply.write(chunk)
        await asyncio.sleep(body.get("seed", 0) / 1000)
    await reply.write(b"data: [DONE]\\n\\n")
    return reply

app = web.Application()
app.router.add_post("/v1/chat/completions", answer)
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), backlog=1024, print=None)
"""


@contextmanager
def started(home, command, **variables):
    """Runs a server whose command and variables may hold {port}, and gives its URL and its process."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    environment = {"HOME": str(home), "PATH": os.environ["PATH"], "PYTHONPATH": "", **variables}
    if command[0] == sys.executable:
        environment["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
    with (home / "servers.log").open("a") as log:
        process = psutil.Popen(
            [str(word).replace("{port}", port) for word in command],
            env={name: value.replace("{port}", port) for name, value in environment.items()},
            cwd=home,
            stdout=log,
            stderr=log,
        )
    try:
        while True:
            with suppress(OSError), socket.create_connection(("127.0.0.1", int(port))):
                break
            if process.poll() is not None:
                sys.exit((home / "servers.log").read_text()[-3000:])
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}", process
    finally:
        with suppress(psutil.NoSuchProcess):
            for each in [*process.children(recursive=True), process]:
                each.kill()
        process.wait()


def command(home, *arguments):
    environment = os.environ | {"HOME": str(home)}
    done = subprocess.run([*FIELDLIFT, *arguments, "--store", home / "store.db", "--json"], env=environment,
                          capture_output=True, check=True)  # fmt: skip
    return json.loads(done.stdout)


def served(home, *options):
    return started(home, [*FIELDLIFT, "serve", "--store", home / "store.db", "--port", "{port}", *options])


@contextmanager
def gateway(home):
    """The scripted upstream's URL, and the gateway in front of it with an experiment on."""
    command(home, "experiment", "create", "trial", "--arm", "alpha-2", "--arm", "beta-1")
    with (
        started(home, [sys.executable, "-c", UPSTREAM, "{port}"]) as (upstream, _),
        served(home, "--upstream", f"{upstream}/v1", "--experiment", "trial") as ours,
    ):
        yield upstream, *ours
