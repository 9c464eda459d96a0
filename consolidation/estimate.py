"""Estimates the calls, tokens and cost of learning from episodes, without calling a model."""

from collections.abc import Sequence

from ..core.api.learning import Consolidated
from ..core.records.episode import Episode
from ..memory.journal.learning import Ticket
from ..memory.locality import made_with
from ..memory.store import Store
from .batches import group_tickets, readings_of, repeated_requests_of, take_batch
from .models.choice import ModelChoice


def tickets_for(store: Store, episodes: Sequence[Episode]) -> list[Ticket]:
    """Tickets for the episodes, without queueing them."""
    return [Ticket(0, episode.id, episode.owner, *made_with(store, episode)) for episode in episodes]


def estimate(
    store: Store,
    tickets: Sequence[Ticket],
    choice: ModelChoice,
    cost_limit: float | None = None,
    *,
    at_once: bool = False,
) -> Consolidated:
    """The plan for as many of the leading `tickets` as fit within `cost_limit`. `at_once` skips a slow price."""
    total, is_priced = Consolidated(), True
    habits = repeated_requests_of(store, tickets[0].project_id) if tickets else None
    for group in group_tickets(store, tickets):
        first = choice.routes(group[0])[:1]
        price = sum(route.price(at_once=at_once).whole for route in first)
        is_priced = is_priced and all(price or route.is_local for route in first)
        while group:
            batch = take_batch(store, group, habits=habits)
            del group[: len(batch.tickets)]
            sizes = [prompt.tokens for _, prompt in readings_of(store, batch)]
            cost = sum(sizes) * price / 1e6
            if cost_limit is not None and total.expected_cost + cost > cost_limit:
                return total
            total.episodes += len(batch.tickets)
            total.expected_calls += len(sizes)
            total.expected_tokens += sum(sizes)
            total.expected_cost += cost
    return total if is_priced else total.model_copy(update={"expected_cost": 0})
