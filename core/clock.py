"""The caller's time and time zone."""

import time
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from .errors import BadInputError

DAY = 86_400
"""In seconds."""

_YEAR_3000 = 32_503_680_000


def is_sane_time(at: float) -> bool:
    """From 1970 to 2999. One stored time that no calendar can show would break every listing that meets it."""
    return 0 <= at < _YEAR_3000


def zone_named(name: str) -> tzinfo:
    """An IANA zone or a fixed offset. Anything else is UTC, as it is for the C library."""
    try:
        return (datetime.strptime(name, "%z").tzinfo or UTC) if name[:1] in "+-" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return UTC


def read_clock(fixed: str | None, zone: tzinfo) -> float:
    """Seconds since the epoch: now, or the ISO time that the caller fixed."""
    if not fixed:
        return time.time()
    try:
        moment = datetime.fromisoformat(fixed)
    except ValueError as error:
        raise BadInputError(f"PI_LORE_NOW is {fixed!r}. Give an ISO time such as 2026-03-01T09:00:00Z.") from error
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()


def iso_time(at: float, zone: tzinfo = UTC) -> str:
    return datetime.fromtimestamp(at, zone).isoformat(timespec="seconds")


def iso_date(at: float, zone: tzinfo = UTC) -> str:
    return datetime.fromtimestamp(at, zone).date().isoformat()
