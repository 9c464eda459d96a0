"""Forgetting a memory, and what rested on it, in a way that undo can take back."""

from ...core.api.control import Forgot
from ...core.records.note import Note
from ...core.text import one_line, plural
from ..call import Call
from ..facts.withdraw import withdraw
from ..notes.service import Notes
from .items import present


def forget(call: Call, short_id: str) -> Forgot:
    store, memory = call.store, present(call, short_id)
    with store.part(Notes).lock:
        if isinstance(memory, Note):
            store.part(Notes).refresh()
        with store.journal.change("forget", at=call.now, actor=call.actor) as change:
            if isinstance(memory, Note):
                store.part(Notes).delete(memory, call.now, change)
            else:
                withdraw(store, change, memory)
    others = [e.memory_id for e in change.events if e.effect == "removed" and e.memory_id != memory.id]
    with_it = f" {plural(len(others), 'fact')} that rested on it alone went with it." if others else ""
    message = f"Forgot {memory.short_id} ({one_line(memory.text, 60)}).{with_it} `undo` brings it back."
    return Forgot(id=memory.id, action="forgotten", message=message, change=change.id, affected=others)
