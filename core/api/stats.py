"""Usage statistics."""

from pydantic import Field

from ..text import plural
from .base import Data, Reply, Request


class StatsRequest(Request):
    days: int = Field(default=30, ge=1, le=90)
    """How many days back."""
    all_projects: bool = False
    """Count every project."""


class Latency(Data):
    operation: str
    count: int
    p50_ms: float
    p95_ms: float


class TopQuery(Data):
    query: str
    count: int


class DayStats(Data):
    day: str
    """An ISO date in the caller's time zone."""
    count: int
    p50_ms: float
    p95_ms: float
    tokens_injected: int
    tokens_saved: int
    latency: list[Latency]


class CacheStats(Data):
    hits: int
    misses: int
    hit_rate: float | None
    """From 0 to 1, over the store's whole life; None before the first text is embedded."""


class StatsReply(Reply):
    days: int
    latency: list[Latency]
    top_queries: list[TopQuery]
    tokens_injected: int
    tokens_saved: int
    embedding_cache: CacheStats
    series: list[DayStats]
    """Days with any use, oldest first."""

    def render(self) -> str:
        cache = self.embedding_cache
        rate = "not used yet" if cache.hit_rate is None else f"{cache.hit_rate:.0%} of {cache.hits + cache.misses:,}"
        lines = [
            f"Last {plural(self.days, 'day')}",
            f"Tokens: {self.tokens_injected:,} injected, {self.tokens_saved:,} saved by compression (estimates)",
            f"Embedding cache hits: {rate}",
        ]
        if self.latency:
            lines += ["", f"{'Latency':<20}{'calls':>7}{'p50 ms':>9}{'p95 ms':>9}"]
            lines += [f"{row.operation:<20}{row.count:>7,}{row.p50_ms:>9.0f}{row.p95_ms:>9.0f}" for row in self.latency]
        if self.top_queries:
            lines += ["", "Top queries", *(f"{top.count:>5}  {top.query}" for top in self.top_queries)]
        return "\n".join(lines)
