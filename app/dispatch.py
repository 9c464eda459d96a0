"""Running an operation by name, on arguments that have not been checked yet."""

import difflib
from collections.abc import Mapping
from typing import Any, cast

from pydantic import ValidationError
from pydantic.alias_generators import to_snake

from ..core.api.base import Reply
from ..core.errors import BadInputError, NotFoundError
from ..core.limits import MAX_PROMPT_CHARS
from ..hooks.audience import WithheldNotice, announce
from ..memory.call import Call
from ..memory.redating import redate_stored
from ..memory.team.mirror import follow_team
from .operation import Operation
from .project_moves import finish_moves, follow_project, note_origin
from .table import operations


def find_operation(name: str) -> Operation:
    if name not in operations():
        nearest = difflib.get_close_matches(name, [op.name for op in operations().values() if op.cli], n=1, cutoff=0)
        raise NotFoundError(f"There is no command `{name}`. Did you mean `{nearest[0]}`?")
    return operations()[name]


def dispatch(call: Call, name: str, arguments: Mapping[str, Any]) -> Reply:
    operation = find_operation(name)
    redate_stored(call.store, call.clock())
    if call.caller.surface == "tool":
        announce(call)
        arguments = _tool_arguments(operation, arguments)
    if call.caller.surface != "hook":  # a turn is never refused: an excerpt of it is kept
        _refuse_huge_text(operation, arguments)
    is_known = follow_project(call)
    if call.caller.surface != "hook" and not call.is_excluded:
        follow_team(call, is_known=is_known)
    if operation.by_words and call.caller.surface in ("cli", "slash"):
        from ..memory.control.by_words import with_id  # a first prompt does not wait for it to load

        arguments = with_id(call, name, arguments)
    try:
        request = operation.request.model_validate(arguments)
    except ValidationError as error:
        problems = "; ".join(
            f"{'.'.join(map(str, problem['loc'])) or 'request'}: {problem['msg']}" for problem in error.errors()
        )
        raise BadInputError(f"Cannot run {name}: {problems}. Correct that and try again.") from None
    reply = operation.run(call, request)
    note_origin(call, reply)
    finish_moves(call.store)
    call.store.part(WithheldNotice).tell(call)
    return reply


def _refuse_huge_text(operation: Operation, arguments: Mapping[str, Any]) -> None:
    """The field that may come from standard input is exempt: its operation sets its own limit."""
    for name, value in arguments.items():
        items = cast("list[object]", value) if isinstance(value, list) else [value]
        size = sum(len(item) for item in items if isinstance(item, str))
        if size > MAX_PROMPT_CHARS and name != operation.stdin:
            raise BadInputError(f"`{name}` takes up to {MAX_PROMPT_CHARS:,} characters, and has {size:,}. Send less.")


def _tool_arguments(operation: Operation, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Pi does not hold a model to a tool's schema, so this does: an agent cannot pass `erase` or `yes`."""
    given = {to_snake(name): value for name, value in arguments.items() if value is not None}
    offered = operation.tool.fields if operation.tool else ()
    if unknown := sorted(given.keys() - set(offered)):
        raise BadInputError(f"This tool has no argument {', '.join(unknown)}. It takes {', '.join(offered)}.")
    return given
