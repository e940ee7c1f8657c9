"""Where a store is: a path or a URL. The launcher reads this too, so it loads no database library."""

import re
from pathlib import Path
from urllib.parse import unquote

import platformdirs

from fieldlift.errors import StoreError
from fieldlift.session import stable_key

_POSTGRES = re.compile(r"postgres(?:ql)?(?:\+\w+)?:(?=/)", re.IGNORECASE)
_PARTS = re.compile(r"//(?:(?P<user>[^:/?]*)(?::(?P<password>[^/?]*))?@)?([^@?]*)(?:\?([^@]*))?")
_KEYWORDS = re.compile(r"(?:host|hostaddr|port|dbname|user|password|service)=\S+ +\w+=")  # libpq's other form
_SECRETS = ("password", "sslpassword", "oauth_client_secret")


def is_postgres(location: str) -> bool:
    return bool(_POSTGRES.match(location))


def is_url(location: str) -> bool:
    return "://" in location or is_postgres(location)


def path(location: str) -> Path:
    """The file of a SQLite store."""
    if not (is_url(location) or _KEYWORDS.match(location)):
        return Path(location).expanduser().absolute()
    found = re.fullmatch(r"sqlite(?:\+pysqlite)?:///([^?]+)(?:\?.*)?", location)
    if not found or found[1] == ":memory:":
        raise StoreError(
            "The store must be a SQLite file or a PostgreSQL database. "
            "Give a path, or a URL such as postgresql://USER@HOST/DATABASE."
        )
    return Path(unquote(found[1])).absolute()


def split_secrets(url: str) -> tuple[str, dict[str, str]]:
    """A PostgreSQL URL without its passwords, and those by name.

    The driver quotes a URL that it cannot read, so it is only ever given the two apart.
    """
    parts = _PARTS.fullmatch(_POSTGRES.sub("", url, count=1))
    pairs = [pair.partition("=") for pair in (parts[4] or "").split("&") if pair] if parts else []
    # A URL that was cut short leaves its password where the port should be.
    if not (parts and url.isprintable() and all(sign for _, sign, _ in pairs) and _has_ports(parts[3])):
        raise StoreError(
            "The store's URL cannot be read. Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
            "with any / ? @ or & in a name or password as %2F, %3F, %40 or %26."
        )
    secrets = {"password": unquote(parts["password"])} if parts["password"] else {}
    query = []
    for name, _, value in pairs:
        if (known := unquote(name).lower()) in _SECRETS:
            secrets[known] = unquote(value)
        else:
            query.append(f"{name}={value}")
    user = f"{parts['user'].replace('@', '%40')}@" if parts["user"] else ""
    return f"postgresql://{user}{parts[3]}" + (f"?{'&'.join(query)}" if query else ""), secrets


def shown(location: str) -> str:
    """The location without its passwords, for a message or a suggested command."""
    return split_secrets(location)[0] if is_postgres(location) else location


def beside(location: str, suffix: str) -> Path:
    """Where this machine keeps files that go with a store."""
    if is_postgres(location):
        return platformdirs.user_data_path("fieldlift") / f"postgresql-{stable_key(shown(location))}.{suffix}"
    return Path(f"{path(location).resolve()}.{suffix}")


def _has_ports(address: str) -> bool:
    hosts = address.partition("/")[0].split(",")
    return all(re.fullmatch(r"(?:\[[^]]*]|[^:]*)(?::\d*)?", host) for host in hosts)
