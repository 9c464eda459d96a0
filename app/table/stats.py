"""Usage statistics."""

from ...core.api.stats import StatsReply, StatsRequest
from ..operation import Operation, Tool

OPERATIONS = [
    Operation(
        "stats",
        "Show top queries, latency, the embedding cache's hit rate, and tokens injected and saved.",
        StatsRequest,
        StatsReply,
        "memory.stats:stats",
        slash=True,
        tool=Tool("memory_stats", "workspace", "Memory usage: top queries, latency, tokens injected and saved.", ()),
    ),
]
