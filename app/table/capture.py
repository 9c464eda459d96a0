"""Storing turns: the hooks that the bridge calls, and import."""

from ...core.api.base import Done
from ...core.api.bridge import BeforeCompact, Compaction, SessionEvent, SessionStart, SessionStarted
from ...core.api.capture import Import, Imported, TreeMoved
from ..operation import Operation

OPERATIONS = [
    Operation(
        "import",
        "Store past Pi, Claude Code or Codex sessions as episodes, or read an export. Calls no model.",
        Import,
        Imported,
        "app.handlers.importing:import_paths",
        slash=True,
        positional=("paths",),
    ),
    Operation(
        "session-start",
        "Catch up from this project's session files, in the background.",
        SessionStart,
        SessionStarted,
        "hooks.session_start:session_start",
        cli=False,
        in_order=True,
    ),
    Operation(
        "turn-end",
        "Store the turn that just ended.",
        SessionEvent,
        Done,
        "hooks.turn_end:turn_end",
        cli=False,
        in_order=True,
    ),
    Operation(
        "before-compact",
        "Store every turn before Pi compacts the session.",
        BeforeCompact,
        Compaction,
        "hooks.compaction:before_compact",
        cli=False,
    ),
    Operation(
        "after-compact",
        "Store a compaction's summary.",
        SessionEvent,
        Done,
        "hooks.compaction:after_compact",
        cli=False,
        in_order=True,
    ),
    Operation(
        "tree-moved",
        "Mark the turns that /tree left behind.",
        TreeMoved,
        Done,
        "hooks.tree_moved:tree_moved",
        cli=False,
        in_order=True,
    ),
    Operation(
        "shutdown",
        "Store what is left of a session, and its handoff.",
        SessionEvent,
        Done,
        "hooks.shutdown:shutdown",
        cli=False,
        in_order=True,
    ),
]
