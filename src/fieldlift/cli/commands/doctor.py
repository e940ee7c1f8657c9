import shutil
from importlib.util import find_spec

from fieldlift import readers
from fieldlift.cli import options, output
from fieldlift.config import load_config, store_in_use
from fieldlift.ingest import checkup
from fieldlift.report import doctor
from fieldlift.report.doctor import Part
from fieldlift.sandbox import availability
from fieldlift.store.survey import survey

_SERVER = (
    "aiohttp fastapi google.rpc httptools opentelemetry.proto prometheus_client python_multipart uvicorn"
)


def optional_parts() -> list[Part]:
    return [
        _extra("judge", "an LLM judge", "openai"),
        _extra("server", "serve", _SERVER),
        _extra("agent", "run, eval and stress", "jsonschema nats openai referencing yaml"),
        _extra("flywheel", "search by meaning", "huggingface_hub lancedb onnxruntime tokenizers"),
        _extra("cluster", "PostgreSQL, Dask and S3", "botocore distributed psycopg"),
        Part("git", "sessions on a git branch", shutil.which("git") is not None, "install git"),
        *(Part(each.backend, "a sandbox", not each.problem, each.problem or "") for each in availability()),
    ]


def command(store: options.Store = None, as_json: options.Json = False) -> None:
    """Say which logs were found, what they can tell, and what is ready. It changes nothing.

    Example: `fieldlift doctor`
    """
    config = load_config()
    state = survey(store_in_use(store, config))
    formats, parts = checkup.formats(readers.configured(config.steps), state.outcomes), optional_parts()
    if as_json:
        output.json(doctor.document(formats, state, parts))
    else:
        output.draw(doctor.sections(formats, state, parts))


def _extra(name: str, purpose: str, modules: str) -> Part:
    try:
        is_ready = all(map(find_spec, modules.split()))
    except ModuleNotFoundError:  # the package that holds a module
        is_ready = False
    return Part(name, purpose, is_ready, f'pip install ".[{name}]"')
