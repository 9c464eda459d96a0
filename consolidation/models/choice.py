"""Which models may read an episode, in the order in which they are tried."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from ...core.api.base import PiModel
from ...core.bridges import Bridge
from ...core.settings.learning import LitellmModel
from ...memory.journal.learning import Ticket
from ...memory.locality import Locality, is_local
from ...memory.store import Store
from .route import Route
from .through_litellm import DirectModel
from .through_pi import Leases, listed_price, name_of

_DEFAULT_FALLBACKS = 2
# What an id says of region, vendor and family: `us.anthropic.claude`, `openai/gpt`, or just `gemini`.
_FAMILY = re.compile(r"(?:.*/)?(?:[a-z-]+\.)*[a-z]*")
_NAME_WORD = re.compile(r":?[a-z]{2,}")
_SIZES = frozenset(("mini", "nano", "lite", "small"))


@dataclass(frozen=True)
class ModelChoice:
    store: Store
    env: Mapping[str, str] | None = field(default=None, repr=False)
    """The environment of whoever ran `consolidate`. In the background, that of a connected Pi is used."""
    named: Sequence[str] = ()
    """`--model`, which replaces the chain."""

    def routes(self, ticket: Ticket) -> list[Route]:
        routes = self._candidates(ticket)
        must_stay = Locality(self.store).must_stay(ticket.provider, ticket.model)
        return [route for route in routes if route.is_local or not must_stay]

    def why_none(self, ticket: Ticket) -> str:
        """What the user can do when `routes` is empty."""
        if self._candidates(ticket):
            return (
                f"Episodes made with the local provider {ticket.provider} stay local."
                " Name a local model, or set `learning.allow_local_to_hosted`."
            )
        if unusable := [model for model in self.direct_models(ticket.project_id) if model.obstacle]:
            return f"{unusable[0].config.model} is not one of Pi's models and {unusable[0].obstacle}"
        if not self.lenders(ticket.project_id):
            return "No model was found. Open Pi, name one with --model, or list one in `learning.litellm`."
        if wanted := self.store.settings.learning.model:
            return f"Pi has no login for {wanted}. Correct `learning.model`; `pi --list-models` shows the names."
        return (
            f"No model may read episodes made with {ticket.provider or 'an unknown provider'}."
            " Name one with --model, or in `learning.allowed_models`."
        )

    def direct_models(self, project_id: str) -> list[DirectModel]:
        settings = self.store.settings.learning
        from_a_hook = self.store.bridges.host_environments.get(project_id, {})
        env = self.env or next((bridge.caller.env for bridge in self.lenders(project_id)), from_a_hook)
        configured = {config.model: config for config in settings.litellm}
        configs = [configured.get(name) or LitellmModel(model=name) for name in self.named] or settings.litellm
        return [DirectModel(config, env, settings, may_be_pis=config.model not in configured) for config in configs]

    def lenders(self, project_id: str) -> list[Bridge]:
        """The project's own first, so that the usage lands in a session that caused it."""
        leases = self.store.part(Leases)
        awake = [each for each in self.store.bridges.connected() if not (each.gone.is_set() or leases.is_silent(each))]
        usable = [bridge for bridge in awake if self.env is not None or not bridge.info.lends_only]
        return sorted(usable, key=lambda bridge: bridge.project_id != project_id)

    def _candidates(self, ticket: Ticket) -> list[Route]:
        leases, bridges = self.store.part(Leases), self.lenders(ticket.project_id)
        direct = self.direct_models(ticket.project_id)
        if self.named:
            return [route for model in direct for route in self._named(model, bridges)]
        lent: dict[str, Route] = {}
        for choose in (self._first_choice, self._fallbacks):
            for bridge in bridges:
                for model in choose(bridge, ticket):
                    lent.setdefault(name_of(model), leases.route(bridge, model))
        return [*lent.values(), *(model.route for model in direct if model.is_usable)]

    def _named(self, direct: DirectModel, bridges: list[Bridge]) -> list[Route]:
        if direct.is_usable:
            return [direct.route]
        lent = [(bridge, model) for bridge in bridges for model in _called(direct.config.model, bridge)]
        if lent:
            return [self.store.part(Leases).route(*lent[0])]
        return [] if direct.obstacle else [direct.route]

    def _first_choice(self, bridge: Bridge, ticket: Ticket) -> list[PiModel]:
        settings, active = self.store.settings.learning, bridge.info.model
        if settings.model:
            return _called(settings.model, bridge)[:1]
        if active and (active.provider == ticket.provider or _matches(active, settings.allowed_models or ())):
            return [active]
        if not ticket.provider and active and bridge.project_id == ticket.project_id:
            return [active]
        own = [model for model in bridge.info.offered if (model.provider, model.id) == (ticket.provider, ticket.model)]
        return own[:1]

    def _fallbacks(self, bridge: Bridge, ticket: Ticket) -> Iterator[PiModel]:
        allowed = self.store.settings.learning.allowed_models
        for pattern in allowed or ():
            yield from (model for model in bridge.info.offered if _matches(model, [pattern]))
        for first in self._first_choice(bridge, ticket) if allowed is None else ():
            peers = [
                model
                for model in bridge.info.offered
                if model.provider == ticket.provider and model != first and _may_stand_in(model, first, ticket)
            ]
            yield from sorted(peers, key=lambda peer: listed_price(peer).whole, reverse=True)[:_DEFAULT_FALLBACKS]


def _may_stand_in(model: PiModel, first: PiModel, ticket: Ticket) -> bool:
    """A gateway serves many vendors and regions under one provider's name. A missing price may be any price."""
    cost, first_cost = listed_price(model).whole, listed_price(first).whole
    if not cost:
        return is_local(model) or (model.id == ticket.model and not first_cost)
    like = first.id if first.provider == ticket.provider else ticket.model
    return _is_like(model.id, like) and cost <= first_cost


def _is_like(model_id: str, like: str) -> bool:
    """Of one family, and differing only in version, size or line, as `claude-opus` and `claude-haiku` do.

    Any further word may mean other terms or another job: a tier that trains on prompts, a batch queue, images.
    """
    own, theirs = (_NAME_WORD.findall(_FAMILY.sub("", each.lower().removeprefix("~"), 1)) for each in (model_id, like))
    if own and theirs and own[0][0] != ":" and theirs[0] not in (*own, *_SIZES):
        own = own[1:]
    return _family(model_id) == _family(like) and _SIZES.union(theirs).issuperset(own)


def _family(model_id: str) -> list[str]:
    return _FAMILY.findall(model_id.lower().removeprefix("~"))[:1]


def _called(name: str, bridge: Bridge) -> list[PiModel]:
    """An id without its provider counts only when one provider has it."""
    by_id = [model for model in bridge.info.offered if model.id == name]
    return [model for model in bridge.info.offered if name_of(model) == name] or (by_id if len(by_id) == 1 else [])


def _matches(model: PiModel, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name_of(model), pattern) or model.provider == pattern for pattern in patterns)
