"""Buckets on S3, or on any server that speaks its protocol."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fieldlift.errors import FieldliftError, InputError

if TYPE_CHECKING:
    _Path = Path
else:
    _Path = type(Path())  # before Python 3.12, Path itself cannot be subclassed

TRANSFERS = 8  # at once

_SCHEME = "s3:"
_KEYS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
_WRONG_KEYS = ("InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "ExpiredToken")
_OF_THE_BUCKET = ("NoSuchBucket", *_WRONG_KEYS)
_UNAVAILABLE = (429, 502, 503, 504)  # statuses that the next object would get too


class BucketError(FieldliftError):
    """A bucket cannot be listed, read or written."""


class ObjectError(BucketError):
    """One object cannot be had, though others may."""


class Url(_Path):
    """A path in a bucket. It gives back the second slash of `s3://`, which a path drops."""

    def __str__(self) -> str:
        return f"{_SCHEME}//{'/'.join(self.parts[1:])}"


def is_url(path: Path) -> bool:
    return bool(path.parts) and path.parts[0].lower() == _SCHEME


def restored(path: Path) -> Path:
    """As the person typed it."""
    return Url(_SCHEME, *path.parts[1:]) if is_url(path) else path


@dataclass(frozen=True, slots=True)
class Object:
    key: str
    size: int
    etag: str


class Bucket:
    """The keys, the region and the endpoint come from where AWS's own tools find them."""

    def __init__(self, url: Path) -> None:
        if len(url.parts) < 2:
            raise InputError("s3:// names no bucket. Give one, as in s3://logs/agents.")
        self.name, self.prefix = url.parts[1], "/".join(url.parts[2:])
        try:
            from botocore.config import Config
            from botocore.session import get_session
        except ImportError:
            raise InputError('A bucket needs an extra. In the clone, run: pip install ".[cluster]"') from None
        settings = Config(
            connect_timeout=5,
            read_timeout=30,
            retries={"mode": "standard", "total_max_attempts": 3},
            request_checksum_calculation="when_required",  # many other servers know none of the newer kinds
        )
        with self._explaining():
            self._s3 = get_session().create_client("s3", config=settings)

    @property
    def endpoint(self) -> str:
        return str(self._s3.meta.endpoint_url).rpartition("@")[2]

    def objects(self, prefix: str) -> Iterator[Object]:
        """Every object whose key starts so, but for the empty ones that stand for folders."""
        with self._explaining():
            for page in self._s3.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix):
                for found in page.get("Contents", ()):
                    if found["Size"] or not found["Key"].endswith("/"):
                        yield Object(found["Key"], found["Size"], found.get("ETag") or found["LastModified"])

    def download(self, key: str) -> Iterator[bytes]:
        with self._explaining(key), self._s3.get_object(Bucket=self.name, Key=key)["Body"] as body:
            while block := body.read(2**20):
                yield block

    def upload(self, key: str, data: bytes) -> None:
        self._call("put_object", key, Body=data)

    def move(self, key: str, to: str) -> None:
        self._call("copy_object", to, CopySource={"Bucket": self.name, "Key": key})
        self.remove(key)

    def remove(self, key: str) -> None:
        self._call("delete_object", key)

    def _call(self, operation: str, key: str, **more: Any) -> None:
        with self._explaining():
            getattr(self._s3, operation)(Bucket=self.name, Key=key, **more)

    @contextmanager
    def _explaining(self, key: str | None = None) -> Iterator[None]:
        """`key` is the object that is being downloaded, if one is."""
        from botocore import exceptions as faults
        from urllib3.exceptions import HTTPError

        url = f"{_SCHEME}//{self.name}"
        try:
            yield
        except faults.ClientError as error:
            code = error.response.get("Error", {}).get("Code") or "no S3 answer"
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
            if key and code not in _OF_THE_BUCKET and status not in _UNAVAILABLE:
                raise ObjectError(f"{url}/{key} cannot be downloaded ({code})") from None
            raise BucketError(self._refusal(url, code)) from None
        except (faults.NoCredentialsError, faults.PartialCredentialsError):
            raise BucketError(f"There are no keys for {url}. Set {_KEYS}, or AWS_PROFILE.") from None
        except (faults.ConnectionError, faults.HTTPClientError, faults.IncompleteReadError, HTTPError):
            raise BucketError(
                f"{url} cannot be reached at {self.endpoint}. Check AWS_ENDPOINT_URL and the network, "
                "and run the command again."
            ) from None
        except faults.ParamValidationError:
            raise InputError(f"'{self.name}' is no bucket's name. Give one as in s3://logs/agents.") from None
        except (faults.BotoCoreError, ValueError) as error:
            named = ", ".join(sorted(name for name in os.environ if name.startswith("AWS_"))) or "~/.aws"
            raise BucketError(f"{url} cannot be used: {str(error).rstrip('.')}. Check {named}.") from None

    def _refusal(self, url: str, code: str) -> str:
        if code == "NoSuchBucket":
            return f"There is no bucket {url} at {self.endpoint}. Check its name, and AWS_ENDPOINT_URL."
        if code in _WRONG_KEYS:
            return f"{self.endpoint} refused the keys for {url} ({code}). Check {_KEYS}."
        if code in ("AccessDenied", "403"):
            return f"{self.endpoint} denied access to {url}. Check {_KEYS}, and what those keys may do."
        return f"{self.endpoint} answered '{code}' for {url}. Check AWS_ENDPOINT_URL, or try again later."
