"""The exception tree. Each message names the cause and the next step."""


class FieldliftError(Exception):
    """Anything that the person can put right. The command line prints it and exits with 2."""


class InputError(FieldliftError):
    """An argument, file or table cannot be used as given."""


class ConfigError(InputError):
    """`fieldlift.toml` is malformed or holds an impossible value."""


class StoreError(FieldliftError):
    """The store cannot be opened, read or written."""
