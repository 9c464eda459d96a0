"""Every call to a model, and the caps on them. It runs on the real clock, because the money is real."""

import time
from datetime import datetime, timedelta, tzinfo

from ..core.api.bridge import ModelUsage
from ..core.api.learning import DaySpend, ModelSpend, total_usage
from ..core.clock import iso_date, zone_named
from ..memory.store import Part

_HOUR = 3600
_ZONE_KEY = "learning_zone"
_SUMS = (
    "count(*) AS calls, sum(failed) AS failed_calls, sum(input_tokens) AS input_tokens,"
    " sum(output_tokens) AS output_tokens, sum(cost) AS cost"
)


class CapReachedError(Exception):
    def __init__(self, message: str, until: float, *, is_daily: bool) -> None:
        super().__init__(message)
        self.until = until
        self.is_daily = is_daily


class Ledger(Part):
    def use_zone(self, name: str) -> None:
        """Days are the user's, and the daemon does not share the user's time zone."""
        if self.store.database.state(_ZONE_KEY) != name:
            self.store.database.set_state(_ZONE_KEY, name)

    @property
    def zone(self) -> tzinfo:
        return zone_named(self.store.database.state(_ZONE_KEY, "UTC"))

    def check_caps(self, tokens: int, *, automatic: bool) -> None:
        settings = self.store.settings.learning
        today = total_usage(self.today())
        over = {
            f"{settings.daily_tokens:,} tokens": ("daily_tokens", today.tokens + tokens > settings.daily_tokens),
            f"${settings.daily_cost:.2f}": ("daily_cost", today.cost > 0 and today.cost >= settings.daily_cost),
        }
        for cap, (name, reached) in over.items():
            if reached:
                message = f"Today's cap of {cap} is reached. Wait for tomorrow, or raise `learning.{name}`."
                raise CapReachedError(message, self._midnight(days_ago=-1), is_daily=True)
        sql = "SELECT at FROM model_calls WHERE automatic AND at > ? ORDER BY at"
        recent = self.store.database.rows(sql, (time.time() - _HOUR,))
        if automatic and len(recent) >= settings.calls_per_hour:
            message = f"The cap of {settings.calls_per_hour} calls an hour is reached. `consolidate` is free of it."
            raise CapReachedError(message, (recent[0]["at"] if recent else time.time()) + _HOUR, is_daily=False)

    def open_call(self, model: str, tokens: int, *, automatic: bool, cost: float = 0) -> int:
        """Count a call before it is made, at its estimated size, so that one which never returns still counts."""
        self.check_caps(tokens, automatic=automatic)
        with self.store.database.write() as connection:
            sql = "INSERT INTO model_calls (at, model, automatic, input_tokens, cost) VALUES (?, ?, ?, ?, ?)"
            return connection.execute(sql, (time.time(), model, automatic, tokens, max(cost, 0))).lastrowid or 0

    def close_call(self, call_id: int, usage: ModelUsage, *, failed: bool) -> None:
        amounts = (max(amount, 0) for amount in (usage.input_tokens, usage.output_tokens, usage.cost))
        with self.store.database.write() as connection:
            sql = "UPDATE model_calls SET input_tokens = ?, output_tokens = ?, cost = ?, failed = ? WHERE id = ?"
            connection.execute(sql, (*amounts, failed, call_id))

    def today(self) -> list[ModelSpend]:
        return self.since(self._midnight(days_ago=0))

    def since(self, start: float) -> list[ModelSpend]:
        sql = f"SELECT model, {_SUMS} FROM model_calls WHERE at >= ? GROUP BY model ORDER BY model"
        return [ModelSpend(**row) for row in self.store.database.rows(sql, (start,))]

    def by_day(self, days: int) -> list[DaySpend]:
        """Oldest first, without the days that had no call."""
        zone = self.zone
        # Every zone's midnight falls on a quarter of an hour.
        sql = (
            f"SELECT min(at) AS at, model, {_SUMS} FROM model_calls WHERE at >= ? GROUP BY CAST(at / 900 AS INT), model"
        )
        grouped: dict[tuple[str, str], list[ModelSpend]] = {}
        for row in self.store.database.rows(sql, (self._midnight(days_ago=days - 1),)):
            grouped.setdefault((iso_date(row["at"], zone), row["model"]), []).append(ModelSpend(**row))
        return [
            DaySpend(day=day, model=model, **total_usage(grouped[day, model]).model_dump())
            for day, model in sorted(grouped)
        ]

    def _midnight(self, days_ago: int) -> float:
        day = datetime.now(self.zone) - timedelta(days=days_ago)
        return day.replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
