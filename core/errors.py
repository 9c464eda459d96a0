"""Failures that a user can act on. Every message says what failed and what to do next."""


class LoreError(Exception):
    """Shown to the user as it is, with no traceback."""

    code = "failed"


class BadInputError(LoreError):
    code = "bad_input"


class NotFoundError(LoreError):
    code = "not_found"


class SettingsError(LoreError):
    code = "settings"


class StoreError(LoreError):
    """The store cannot be opened or written."""

    code = "store"


class UnavailableError(LoreError):
    """The daemon cannot be started or reached."""

    code = "unavailable"


class ConfirmationNeededError(LoreError):
    """The message is a question. The client asks it, and on a yes repeats the request with `yes` set."""

    code = "confirm"


def error_from_code(code: str, message: str) -> LoreError:
    """The error that the daemon raised, rebuilt on the client's side."""
    kinds = {kind.code: kind for kind in LoreError.__subclasses__()}
    return kinds.get(code, LoreError)(message)
