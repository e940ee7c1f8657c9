from pathlib import Path
from typing import Annotated

from typer import Option

from fieldlift.cli import options, output


def command(
    queue: Annotated[
        str, Option("--queue", metavar="URL", envvar="FIELDLIFT_QUEUE", help="A NATS server with JetStream.")
    ],
    slots: Annotated[int, Option("--slots", metavar="N", min=1, max=1000, help="Sandboxes at a time.")] = 8,
    backend: Annotated[str, Option("--backend", metavar="NAME", help="For tasks that name none.")] = "auto",
    image: Annotated[str | None, Option("--image", metavar="NAME", help="For tasks that name none.")] = None,
    network: Annotated[bool, Option("--allow-network", help="Let tasks ask for the network.")] = False,
    mounts: Annotated[
        list[Path] | None, Option("--allow-mount", metavar="PATH", help="Let tasks mount what is under this.")
    ] = None,
    secrets: Annotated[
        list[str] | None, Option("--allow-secret", metavar="NAME", help="Let tasks ask for this variable.")
    ] = None,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Own the sandboxes of `run`, `eval run` and `sandbox` commands that name the same queue.

    It works until it is interrupted. Start as many as you like, on any machines.

    Example: `fieldlift worker --queue nats://127.0.0.1:4222`
    """
    from fieldlift.sandbox.queue.worker import Grants, Worker

    grants = Grants(backend, image, network, tuple(mounts or ()), options.listed(secrets))
    worker = Worker(grants, slots, output.notice)
    worker.serve(queue)
    if as_json:
        output.json({"sandboxes": worker.served})
