"""The daemon's own operations, and those that the bridge is built on."""

from ...core.api.base import Done
from ...core.api.bridge import Completions, Listen, ModelChanged, Slash, SlashReply
from ...core.api.status import Status, StatusRequest
from ..operation import Operation

OPERATIONS = [
    Operation(
        "status",
        "Show counts, the embedder, pending work, spend and anything that is wrong.",
        StatusRequest,
        Status,
        "app.handlers.status:status",
        slash=True,
    ),
    Operation(
        "listen",
        "Stay connected for footer text, notices and model jobs.",
        Listen,
        Done,
        "app.handlers.bridge:listen",
        cli=False,
        credentials=True,
    ),
    Operation(
        "model-changed",
        "Note Pi's new model.",
        ModelChanged,
        Done,
        "app.handlers.bridge:model_changed",
        cli=False,
        in_order=True,
    ),
    Operation("slash", "Run a slash command.", Slash, SlashReply, "app.handlers.slash:slash", cli=False),
    Operation(
        "complete", "Complete a command's arguments.", Slash, Completions, "app.handlers.slash:complete", cli=False
    ),
]
