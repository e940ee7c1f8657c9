"""Asks a model behind any OpenAI-compatible endpoint."""

import os
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import urlsplit

from fieldlift.errors import FieldliftError, InputError
from fieldlift.redact import mask

KEY_VARIABLES = ("FIELDLIFT_API_KEY", "OPENAI_API_KEY")

_TIMEOUT = 120  # seconds
_RETRIES = 3


class EndpointError(FieldliftError):
    """The endpoint gave no answer, after retries."""


@dataclass(frozen=True)
class Completion:
    text: str
    tokens: tuple[int, int] | None  # in and out, if the endpoint counted them


class Endpoint:
    """One model. Threads may share it. Use it in a `with` block."""

    def __init__(self, model: str, base_url: str) -> None:
        try:
            import openai
        except ImportError:
            raise InputError(
                'Calling a model needs an extra. In the clone, run: pip install ".[judge]"'
            ) from None
        self.model, self._host = model, _host(base_url)
        self._key = next(filter(None, map(os.environ.get, KEY_VARIABLES)), "no-key").strip()
        self._client = openai.OpenAI(
            api_key=self._key, base_url=base_url, timeout=_TIMEOUT, max_retries=_RETRIES
        )
        self._limit = "max_tokens"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def ask(self, instructions: str, question: str, most_tokens: int) -> Completion:
        import openai

        limit = self._limit
        request: dict[str, Any] = {
            "model": self.model,
            "messages": [{"role": "system", "content": instructions}, {"role": "user", "content": question}],
            limit: most_tokens,
        }
        try:
            return _completion(self._client.chat.completions.create(**request))
        except openai.APIStatusError as error:
            body = str(error.body or error.message)
            # Many servers know only the old name of the limit, and reasoning models only the new one.
            if limit == "max_tokens" and "max_completion_tokens" in body:
                self._limit = "max_completion_tokens"
                return self.ask(instructions, question, most_tokens)
            said = mask(" ".join(body.replace(self._key, "[key]").split()))[:200]
            hint = f" Set {KEY_VARIABLES[0]} to its key." * (error.status_code in (401, 403))
            raise EndpointError(f"{self._host} answered {error.status_code} ({said}).{hint}") from None
        except openai.APIConnectionError as error:
            raise EndpointError(f"{self._host} cannot be reached ({error.message.rstrip('.')}).") from None
        except ValueError:  # a body that is no JSON
            return Completion("", None)


def _host(base_url: str) -> str:
    try:
        parts = urlsplit(base_url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.netloc.rpartition("@")[2]
    except ValueError:
        pass
    raise InputError(f"'{mask(base_url)}' is no URL. Give one such as http://localhost:11434/v1.")


def _completion(response: Any) -> Completion:
    """The SDK does not check a body's shape, and compatible servers vary."""
    try:
        text = response.choices[0].message.content
    except (AttributeError, LookupError, TypeError):
        text = ""
    try:
        tokens = max(int(response.usage.prompt_tokens), 0), max(int(response.usage.completion_tokens), 0)
    except (AttributeError, TypeError, ValueError):
        tokens = (0, 0)
    return Completion(text if isinstance(text, str) else "", tokens if any(tokens) else None)
