"""Requests and replies as they travel: JSON in, and lines of JSON out."""

import json
import logging
import re
import time
from collections.abc import Callable
from typing import Any, cast

from pydantic import ValidationError

from ...core.api.base import Caller, Data, Reply
from ...core.errors import BadInputError, LoreError, UnavailableError, explain_os_error
from ...core.limits import MAX_NESTING
from ...core.text import printable, well_formed
from ...core.version import PROTOCOL, VERSION

log = logging.getLogger(__name__)

_ESCAPED_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_MAX_MESSAGE_CHARS = 4000


class Envelope(Data):
    protocol: int
    caller: Caller
    request: dict[str, Any] = {}


def parse_json(body: bytes) -> Any:
    try:
        data = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"The request is not JSON of at most {MAX_NESTING} levels. Correct the client.") from error
    return _encodable(data) if _ESCAPED_SURROGATE.search(body) else data


def open_envelope(body: bytes) -> Envelope:
    try:
        envelope = Envelope.model_validate(parse_json(body))
    except ValidationError as error:
        raise BadInputError("A request needs `protocol`, `caller.cwd` and `request`. Correct the client.") from error
    if envelope.protocol > PROTOCOL:
        raise UnavailableError(f"The running daemon ({VERSION}) is older than this client. Run `pi-lore stop`.")
    return envelope


def last_line(name: str, run: Callable[[], Reply]) -> dict[str, Any]:
    """The reply of an operation, or its failure in words."""
    started = time.perf_counter()
    try:
        reply = run()
        return {"reply": reply.model_dump(mode="json"), "text": printable(reply.render())}
    except LoreError as error:
        failure = error
    except Exception as error:
        log.exception("%s failed", name)
        if isinstance(error, OSError) and error.errno:
            failure = explain_os_error(error)
        else:
            failure = LoreError(f"{name} failed with {type(error).__name__}: {error}. Run `pi-lore doctor`.")
    finally:
        log.debug("%s took %.1f ms", name, (time.perf_counter() - started) * 1000)
    return error_line(failure)


def error_line(error: LoreError) -> dict[str, Any]:
    message, half = str(error), _MAX_MESSAGE_CHARS // 2
    if len(message) > _MAX_MESSAGE_CHARS:  # it quotes a huge input, and its advice is at the end
        message = f"{message[:half]} … {message[-half:]}"
    return {"error": {"code": error.code, "message": printable(message)}}


def encode_line(event: dict[str, Any]) -> bytes:
    for shown in ("notice", "footer"):
        if shown in event:
            event = {shown: event[shown] | {"text": printable(event[shown]["text"])}}
    return json.dumps(event).encode() + b"\n"


def _encodable(value: Any, depth: int = 0) -> Any:
    if depth > MAX_NESTING:
        raise BadInputError(f"The request is nested more than {MAX_NESTING} levels deep. Send less.")
    if isinstance(value, dict):
        return {well_formed(key): _encodable(item, depth + 1) for key, item in cast("dict[str, Any]", value).items()}
    if isinstance(value, list):
        return [_encodable(item, depth + 1) for item in cast("list[Any]", value)]
    return well_formed(value) if isinstance(value, str) else value
