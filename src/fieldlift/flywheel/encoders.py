"""Turning text into vectors: a local ONNX sentence encoder, or an embeddings endpoint."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from fieldlift.config import FlywheelSettings
from fieldlift.errors import FieldliftError
from fieldlift.llm import KEY_VARIABLES
from fieldlift.redact import mask

Vectors = NDArray[np.float32]  # one row a text, each of length 1
Notice = Callable[[str], None]

VARIABLE = "FIELDLIFT_ENCODER"
TOKENIZER = "tokenizer.json"
# The first that is there. With 8-bit weights a model is a quarter of the size, and finds as much.
MODELS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")

_LONGEST = 192  # tokens
_LOCAL_BATCH, _REMOTE_BATCH = 16, 64
_HUB_SECONDS, _SLOW_HUB_SECONDS, _ENDPOINT_SECONDS = 4, 30, 30


class EncoderError(FieldliftError):
    """Meaning cannot be compared. Whoever catches this goes on with keywords."""


class Encoder(Protocol):
    @property
    def identity(self) -> str:
        """Equal only for encoders whose vectors can be mixed."""

    def encode(self, texts: Sequence[str]) -> Vectors: ...


def load(settings: FlywheelSettings, notice: Notice) -> Encoder:
    name = os.environ.get(VARIABLE) or settings.encoder
    if name == "none":
        raise EncoderError("The encoder is set to none.")
    needed = ("openai",) if settings.base_url else ("onnxruntime", "tokenizers", "huggingface_hub")
    if not all(map(find_spec, ("lancedb", *needed))):
        extras = "flywheel,judge" if settings.base_url else "flywheel"
        raise EncoderError(f'Search by meaning needs an extra. In the clone, run: pip install ".[{extras}]"')
    if settings.base_url:
        return Remote(name, settings.base_url)
    if name.startswith((".", "~")) or Path(name).is_absolute():
        return Local(*_in_folder(Path(name).expanduser()))
    return Local(*_from_hub(name, notice))


class Local:
    """A model whose token vectors are averaged, as sentence-transformers' are."""

    def __init__(self, tokenizer: Path, model: Path) -> None:
        try:
            import onnxruntime  # type: ignore[import-untyped]
            from tokenizers import Tokenizer

            self._tokenizer = Tokenizer.from_file(str(tokenizer))
            self._tokenizer.enable_truncation(_LONGEST)
            self._tokenizer.enable_padding()
            options = onnxruntime.SessionOptions()
            options.log_severity_level = 4
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            onnxruntime.disable_telemetry_events()
            self._model = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # neither library has a base class for its errors
            raise EncoderError(
                f"The encoder in {tokenizer.parent} cannot be loaded: {_cause(error)}. "
                "Replace its files, or delete them if they were downloaded."
            ) from None
        self.identity = " ".join(map(_digest, (tokenizer, model)))

    def encode(self, texts: Sequence[str]) -> Vectors:
        # Texts of like length go together, so that little of a batch is padding.
        order = np.argsort([len(text) for text in texts], kind="stable")
        batches = [order[start : start + _LOCAL_BATCH] for start in range(0, len(texts), _LOCAL_BATCH)]
        try:
            vectors = np.concatenate([self._encode([texts[i] for i in batch]) for batch in batches])
        except Exception as error:
            raise EncoderError(f"The encoder failed: {_cause(error)}. Name a sentence encoder.") from None
        return _unit(vectors[np.argsort(order)])

    def _encode(self, texts: list[str]) -> Vectors:
        encoded = self._tokenizer.encode_batch(texts)
        ids = np.array([each.ids for each in encoded], dtype=np.int64)
        attended = np.array([each.attention_mask for each in encoded], dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": attended, "token_type_ids": np.zeros_like(ids)}
        states = self._model.run(None, {each.name: given[each.name] for each in self._model.get_inputs()})[0]
        return np.asarray(states if states.ndim == 2 else (states * attended[..., None]).sum(1), np.float32)


class Remote:
    """An OpenAI-compatible `/embeddings` route."""

    def __init__(self, model: str, base_url: str) -> None:
        self._model, self._base_url = model, base_url
        self.identity = f"{base_url} {model}"

    def encode(self, texts: Sequence[str]) -> Vectors:
        import openai

        key = next(filter(None, (os.environ.get(name, "").strip() for name in KEY_VARIABLES)), "no-key")
        rows: list[list[float]] = []
        try:
            with openai.OpenAI(
                api_key=key, base_url=self._base_url, timeout=_ENDPOINT_SECONDS, max_retries=1
            ) as client:
                for start in range(0, len(texts), _REMOTE_BATCH):
                    batch = list(texts[start : start + _REMOTE_BATCH])
                    answer = client.embeddings.create(model=self._model, input=batch, encoding_format="float")
                    rows += [each.embedding for each in sorted(answer.data, key=lambda each: each.index)]
            vectors = np.array(rows, dtype=np.float32)
            if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size:
                raise ValueError("it did not give one vector for each text")
        except Exception as error:  # the SDK passes a malformed answer on as it is
            raise EncoderError(
                f"The embeddings endpoint failed: {_cause(error).replace(key, '[key]')}. "
                f"Check base_url and encoder under [flywheel], and {KEY_VARIABLES[0]}."
            ) from None
        return _unit(vectors)


def _in_folder(folder: Path) -> tuple[Path, Path]:
    tokenizer, model = folder / TOKENIZER, next(filter(Path.is_file, map(folder.joinpath, MODELS)), None)
    if not (model and tokenizer.is_file()):
        raise EncoderError(f"{folder} is no encoder. Name a folder with tokenizer.json and model.onnx.")
    return tokenizer, model


def _from_hub(name: str, notice: Notice) -> tuple[Path, Path]:
    """The hub is asked only for what is not cached."""
    import huggingface_hub as hub

    try:
        if isinstance(cached := hub.try_to_load_from_cache(name, TOKENIZER), str):
            with suppress(EncoderError):
                return _in_folder(Path(cached).parent)
        model, size = _on_hub(name)
        notice(f"Downloading the encoder {name} ({size / 1e6:.0f} MB), once. None of your text is sent.")
        return Path(hub.hf_hub_download(name, TOKENIZER)), Path(hub.hf_hub_download(name, model))
    except Exception as error:  # of the hub's client, or of its HTTP library
        raise EncoderError(
            f"The encoder {name} could not be downloaded: {_cause(error)}. "
            f"Try again with a network, or name a folder in {VARIABLE}."
        ) from None


def _on_hub(name: str) -> tuple[str, int]:
    """The model's file and its size. Unlike a download, this soon gives up where there is no network."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

    seconds = _SLOW_HUB_SECONDS if "HF_HUB_ETAG_TIMEOUT" in os.environ else _HUB_SECONDS
    refusals = []
    for file in MODELS:
        try:
            return file, get_hf_file_metadata(hf_hub_url(name, file), timeout=seconds).size or 0
        except errors.HfHubHTTPError as error:
            refusals.append(error)
    raise refusals[0]


def _unit(vectors: Vectors) -> Vectors:
    if not np.isfinite(vectors).all():
        raise EncoderError("The encoder gave vectors that are not numbers. Name another encoder.")
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9), np.float32)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _cause(error: Exception) -> str:
    return mask(str(error)).strip().partition("\n")[0][:160].rstrip(".") or type(error).__name__
