"""The operation table. Each module here lists one area's `OPERATIONS`."""

import importlib
import pkgutil
from functools import cache

from ..operation import Operation


@cache
def operations() -> dict[str, Operation]:
    areas = [importlib.import_module(f".{area.name}", __name__) for area in pkgutil.iter_modules(__path__)]
    listed: list[Operation] = [operation for area in areas for operation in area.OPERATIONS]
    return {operation.name: operation for operation in sorted(listed, key=lambda operation: operation.name)}
