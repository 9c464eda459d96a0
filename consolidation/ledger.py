"""Every call to a model, and the caps on them. It runs on the real clock, because the money is real."""

import time
from datetime import datetime, timedelta, tzinfo

from ..core.api.bridge import ModelUsage
from ..core.api.learning import DaySpend, ModelSpend, total_usage
from ..core.clock import iso_date, zone_named
from ..memory.store import Part, Store

_HOUR = 3600
_ZONE_KEY = "learning_zone"


class CapReachedError(Exception):
    def __init__(self, message: str, until: float, *, is_daily: bool) -> None:
        super().__init__(message)
        self.until = until
        self.is_daily = is_daily


class SpendLedger(Part):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.resting: dict[str, float] = {}
        """By model, the time before which it is not asked in the background. An answer to `consolidate` ends that."""

    def use_zone(self, name: str) -> None:
        """Days are the user's, and the daemon does not share the user's time zone."""
        if self.store.database.state(_ZONE_KEY) != name:
            self.store.database.set_state(_ZONE_KEY, name)

    @property
    def zone(self) -> tzinfo:
        return zone_named(self.store.database.state(_ZONE_KEY, "UTC"))

    def check_caps(self, tokens: int, *, automatic: bool, expected_cost: float = 0) -> None:
        settings = self.store.settings.learning
        today = total_usage(self.today())
        over = {
            f"{settings.daily_tokens:,} tokens": ("daily_tokens", today.tokens + tokens > settings.daily_tokens),
            f"${settings.daily_cost:.2f}": ("daily_cost", today.cost + expected_cost > settings.daily_cost),
        }
        for cap, (name, reached) in over.items():
            if reached:
                message = f"Today's cap of {cap} is reached. Wait for tomorrow, or raise `learning.{name}`."
                raise CapReachedError(message, self._midnight(days_ago=-1), is_daily=True)
        recent = self.store.journal.model_calls.automatic_times(time.time() - _HOUR)
        if automatic and len(recent) >= settings.calls_per_hour:
            message = f"The cap of {settings.calls_per_hour} calls an hour is reached. `consolidate` is free of it."
            raise CapReachedError(message, (recent[0] if recent else time.time()) + _HOUR, is_daily=False)

    def open_call(self, model: str, tokens: int, *, automatic: bool, cost: float = 0, expected_cost: float = 0) -> int:
        """Count a call before it is made, at the `cost` of its prompt, so that one which never returns still counts."""
        self.check_caps(tokens, automatic=automatic, expected_cost=expected_cost)
        return self.store.journal.model_calls.add(model, tokens, cost, automatic=automatic)

    def close_call(self, call_id: int, usage: ModelUsage, *, failed: bool) -> None:
        self.store.journal.model_calls.finish(call_id, usage, failed=failed)

    def today(self) -> list[ModelSpend]:
        return self.since(self._midnight(days_ago=0))

    def since(self, start: float) -> list[ModelSpend]:
        return self.store.journal.model_calls.spend(start)

    def by_day(self, days: int) -> list[DaySpend]:
        """Oldest first, without the days that had no call."""
        zone = self.zone
        grouped: dict[tuple[str, str], list[ModelSpend]] = {}
        for at, spend in self.store.journal.model_calls.spend_by_quarter_hour(self._midnight(days_ago=days - 1)):
            grouped.setdefault((iso_date(at, zone), spend.model), []).append(spend)
        return [
            DaySpend(day=day, model=model, **total_usage(grouped[day, model]).model_dump())
            for day, model in sorted(grouped)
        ]

    def _midnight(self, days_ago: int) -> float:
        day = datetime.now(self.zone) - timedelta(days=days_ago)
        return day.replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
