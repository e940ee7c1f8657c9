import sys
from contextlib import suppress
from typing import Annotated

from typer import Option

from fieldlift.cli import options, output, sources
from fieldlift.cli.durations import seconds
from fieldlift.cli.rescue import Rescuing
from fieldlift.errors import InputError
from fieldlift.experiments import registry
from fieldlift.gateway.upstreams import Upstreams
from fieldlift.ingest import keeps_text
from fieldlift.intake.desk import Desk
from fieldlift.monitor.webhook import checked

_GATEWAY, _WATCH, _ACCESS = "Gateway", "Watching", "Access"


def command(
    rescuing: Rescuing,
    upstream: Annotated[
        list[str] | None,
        Option(
            "--upstream",
            metavar="[NAME=]URL",
            help="Where model requests go, ending in /v1. Repeat with a NAME: a model, or `anthropic`.",
            rich_help_panel=_GATEWAY,
        ),
    ] = None,
    upstream_key: Annotated[
        list[str] | None,
        Option(
            "--upstream-key",
            metavar="[NAME=]VARIABLE",
            help="Send the key in this environment variable, in place of the client's.",
            rich_help_panel=_GATEWAY,
        ),
    ] = None,
    experiment: Annotated[
        str | None,
        Option("--experiment", metavar="NAME", help="Give each session an arm.", rich_help_panel=_GATEWAY),
    ] = None,
    arena: Annotated[
        str | None,
        Option(
            "--arena",
            metavar="EXPERIMENT",
            help="Open the arena, where its models do people's tasks in a sandbox.",
            rich_help_panel=_GATEWAY,
        ),
    ] = None,
    auto: Annotated[
        bool, Option("--auto", help="Ramp, promote and roll back by its rules.", rich_help_panel=_WATCH)
    ] = False,
    webhook: Annotated[
        str | None,
        Option(
            "--webhook", metavar="URL", envvar="FIELDLIFT_WEBHOOK", help="For alerts.", rich_help_panel=_WATCH
        ),
    ] = None,
    every: Annotated[
        str, Option("--every", metavar="TIME", help="How often to look.", rich_help_panel=_WATCH)
    ] = "60s",
    port: Annotated[
        int,
        Option(
            "--port", min=0, max=65535, metavar="PORT", help="0 takes a free one.", rich_help_panel=_ACCESS
        ),
    ] = 4318,
    host: Annotated[
        str,
        Option("--host", metavar="ADDRESS", help="Any but loopback needs a token.", rich_help_panel=_ACCESS),
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        Option(
            "--token",
            metavar="TEXT",
            envvar="FIELDLIFT_TOKEN",
            help="What every client must send. It opens everything.",
            rich_help_panel=_ACCESS,
        ),
    ] = None,
    send_token: Annotated[
        str | None,
        Option(
            "--send-token",
            metavar="TEXT",
            envvar="FIELDLIFT_SEND_TOKEN",
            help="A second token, for agents: it sends data, and reads no transcript.",
            rich_help_panel=_ACCESS,
        ),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        Option(
            "--allow-host", metavar="NAME", help="A name that the server goes by.", rich_help_panel=_ACCESS
        ),
    ] = None,
    keep_text: options.KeepText = None,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Run the web app and the gateway, take in traces, steps and feedback, and watch for shifts.

    Example: `fieldlift serve --upstream https://api.openai.com/v1 --experiment trial`
    """
    try:
        from fieldlift.arena.hall import Hall
        from fieldlift.server import app
        from fieldlift.server.guard import Access
        from fieldlift.server.watching import Watch
        from fieldlift.server.web.site import Site
    except ImportError:
        raise InputError('The server needs an extra. In the clone, run: pip install ".[server]"') from None
    if auto and not experiment:
        raise InputError("--auto steers an experiment. Name it with --experiment.")
    access = Access(host, token, allow_host or (), send_token)
    upstreams = Upstreams(upstream or (), upstream_key or ())
    pause, rule, webhook = max(seconds(every, "--every"), 0.1), rescuing.rule(), webhook and checked(webhook)
    with sources.opened(store) as source, app.listen(host, port, upstreams) as listener:
        scorer, name = source.scorer, (allow_host or [host])[0]
        url = f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}"
        keeps_text(scorer.store, keep_text)
        served = registry.find(scorer.store, experiment) if experiment else None
        watch = Watch(scorer, pause, experiment if auto else None, webhook, url)
        hall = None if arena is None else Hall(scorer, arena, upstreams, upstreams.key_variables)
        built = app.build(Site(Desk(scorer, rule), watch, source.options, hall), upstreams, served, access)
        if as_json:
            output.json({"url": url}, indent=0)
        else:
            print(f"Serving at {url}. Open it in a browser. Ctrl-C stops it.")
            if hall:
                print(f"The arena is at {url}/arena.")
            if upstream:
                print(f"Set OPENAI_BASE_URL={url}/v1 or ANTHROPIC_BASE_URL={url} for your agent.")
        sys.stdout.flush()
        for caution in hall.cautions if hall else ():
            output.notice(caution)
        sources.say_what_is_kept(scorer.store)
        with suppress(KeyboardInterrupt):
            app.run(built, listener)
