"""What is injected into a prompt."""

from ...core.api.bridge import Injection, TurnStart
from ...core.api.context import Context, ContextRequest, ExplainRequest, Explanation, Injections, InjectionsRequest
from ..operation import Operation

OPERATIONS = [
    Operation(
        "turn-start", "The memory block for a prompt.", TurnStart, Injection, "hooks.turn_start:turn_start", cli=False
    ),
    Operation(
        "context",
        "Show the block that a prompt would get in a new session, or the last one injected.",
        ContextRequest,
        Context,
        "app.handlers.context:context",
        slash=True,
        positional=("prompt",),
        batch=True,
    ),
    Operation(
        "explain",
        "Show why each memory was kept or dropped, for the last prompt or for a query.",
        ExplainRequest,
        Explanation,
        "app.handlers.context:explain",
        slash=True,
        positional=("query",),
    ),
    Operation(
        "injections",
        "List recent prompts and what each was given.",
        InjectionsRequest,
        Injections,
        "app.handlers.context:injections",
    ),
]
