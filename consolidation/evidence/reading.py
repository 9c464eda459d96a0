"""Everything that a proposal is checked against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...core.records.episode import Episode
from ...core.records.fact import Fact
from .repeats import Corrections


class UnsupportedError(Exception):
    """The evidence does not bear a proposal out. The message is the reason that `learning` shows."""


@dataclass(frozen=True)
class Reading:
    turns: Sequence[Episode]
    """As numbered for the model, from one. Forgotten quotes are already blanked."""
    new_ids: frozenset[str]
    """The turns that are to be learned from. The others are context."""
    known: Sequence[Fact]
    """As numbered for the model, from one."""
    recalled: Mapping[str, str]
    """The text of each memory that the assistant had been shown, by id."""
    corrections: Corrections

    def before(self, episode: Episode) -> Episode | None:
        return next((turn for turn in self.turns if turn.id == episode.previous_id), None)

    def after(self, episode: Episode) -> Episode | None:
        answers = (turn for turn in reversed(self.turns) if turn.previous_id == episode.id)
        return next((turn for turn in answers if turn.id in self.new_ids), None)
