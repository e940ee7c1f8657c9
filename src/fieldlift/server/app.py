"""Puts the server together, and runs it."""

import gc
import logging
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from importlib.metadata import version
from urllib.parse import urlsplit

import uvicorn
from fastapi import FastAPI
from starlette.types import ASGIApp

from fieldlift.errors import InputError
from fieldlift.experiments.definition import Experiment
from fieldlift.gateway.relay import Gateway
from fieldlift.gateway.upstreams import Upstreams, is_loopback
from fieldlift.server import errors, intake, probes, web
from fieldlift.server.guard import Access, Guard
from fieldlift.server.proxy import Proxy
from fieldlift.server.web.site import Site

_DRAIN = 10  # seconds that open streams get to finish at shutdown


def build(site: Site, upstreams: Upstreams, experiment: Experiment | None, access: Access) -> ASGIApp:
    gateway = Gateway(site.desk, upstreams, experiment)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # uvicorn ends the process with the signal that stopped it, so the queue is emptied in here.
        with ExitStack() as stack:
            stack.enter_context(site.desk)
            stack.enter_context(site.watch.running())
            if site.arena:
                stack.enter_context(site.arena.running())
            yield
            await gateway.close()

    # The stock documentation pages load their scripts from the network.
    app = FastAPI(
        title="fieldlift", version=version("fieldlift"), lifespan=lifespan, docs_url=None, redoc_url=None
    )
    app.include_router(intake.router(site.desk))
    app.include_router(probes.router(site, gateway))
    web.mount(app, site)
    errors.handle(app)
    return Guard(Proxy(app, gateway), access)


def listen(host: str, port: int, upstreams: Upstreams) -> socket.socket:
    for upstream in upstreams.by_name.values():
        parts = urlsplit(upstream.url)
        if parts.port == port and is_loopback(parts.hostname or ""):
            raise InputError("The upstream is this server itself. Give the model provider's URL.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0]
        raise InputError(
            f"{host}:{port} cannot be used: {reason}. Choose another --port or --host."
        ) from None


def run(app: ASGIApp, listener: socket.socket) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    # The gateway leaves a reply unfinished on purpose, when the upstream did.
    handler.addFilter(lambda record: "without completing response" not in str(record.msg))
    for name, level in (("fieldlift", logging.INFO), ("uvicorn", logging.ERROR)):
        logging.getLogger(name).addHandler(handler)
        logging.getLogger(name).setLevel(level)
    # The collector would spend much of the intake's time on objects that live for good.
    gc.freeze()
    sys.setswitchinterval(0.0005)  # so that a request does not wait long for a thread that is scoring
    config = uvicorn.Config(
        app,
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,  # a query can hold a key
        server_header=False,  # the upstream's pass through
        date_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_DRAIN,
    )
    uvicorn.Server(config).run([listener])
