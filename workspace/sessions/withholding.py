"""What session search must not show, although the session file still holds it."""

from collections.abc import Iterable
from pathlib import Path

from ...core.records.episode import Episode
from ...memory.facts.forgotten import Forgotten
from ...memory.journal import Event
from ...memory.store import Store
from .extract import Extract, Message

_KEY = "sessions:withheld_turns"
# Pruning only saves space, and a reset is about what the agent knows. Any other tombstone hides a turn from all.
_SHOWN_TO_ALL = ("pruned",)
_SHOWN_TO_USER = ("reset",)


class Withholding:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._reasons: dict[str, str] = {}
        self._exclude: list[str] = []
        self._is_stale = True
        store.journal.subscribe(self._follow)

    def refresh(self) -> bool:
        """Whether anything may have changed since the last call."""
        store = self._store
        exclude = store.settings.exclude
        if not self._is_stale and exclude == self._exclude:
            return False
        self._is_stale, self._exclude = False, exclude
        self._reasons = {row[0]: row[1] for row in store.database.rows("SELECT id, reason FROM tombstones")}
        self._reasons |= dict.fromkeys(store.database.state(_KEY, []), "erased")
        return True

    def withhold(self, turn_ids: Iterable[str]) -> None:
        """For the turns in which an erased fact or note was said."""
        database = self._store.database
        database.set_state(_KEY, sorted({*database.state(_KEY, []), *turn_ids} - {""}))
        self._is_stale = True

    def shown(self, extract: Extract) -> tuple[list[Message], list[Message]]:
        """The messages that the user may see, and those that the agent may."""
        reasons = self._reasons
        open_to_all = (None, *_SHOWN_TO_ALL)
        user = [each for each in extract.messages if reasons.get(each.turn_id) in (*open_to_all, *_SHOWN_TO_USER)]
        forgotten = self._store.part(Forgotten)
        if forgotten.memories():
            recalled = self._recalled_in(extract)
            user = [_blanked(forgotten, extract, recalled, message) for message in user]
        if self._store.settings.excludes(Path(extract.cwd)):
            return user, []
        return user, [each for each in user if not each.is_off and reasons.get(each.turn_id) in open_to_all]

    def _recalled_in(self, extract: Extract) -> tuple[str, ...]:
        """What was injected, and what a tool answered, which only the stored turns know."""
        rows = self._store.database.rows(
            "SELECT DISTINCT shown.value FROM memories JOIN bodies USING (seq), json_each(body, '$.recalled') shown "
            "WHERE session_id = ?",
            (extract.session_id,),
        )
        return (*extract.recalled, *(row[0] for row in rows))

    def _follow(self, events: list[Event]) -> None:
        if any(event.effect != "put" or event.memory_id in self._reasons for event in events):
            self._is_stale = True


def _blanked(forgotten: Forgotten, extract: Extract, recalled: tuple[str, ...], message: Message) -> Message:
    """Without the sentences that state a forgotten fact or note."""
    episode = Episode(
        id=message.turn_id,
        owner="",
        at=message.turn_at,
        session_id=extract.session_id,
        recalled=recalled,
        reply=message.text,
    )
    blanked = forgotten.blanked(episode)
    return message if blanked is episode else message._replace(text=blanked.reply)
