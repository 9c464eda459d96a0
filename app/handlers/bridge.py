"""A bridge's presence: while `listen` is open, the daemon stays up and can reach that Pi."""

from ...core.api.base import Done
from ...core.api.bridge import Listen, ModelChanged
from ...core.bridges import Bridge
from ...memory.call import Call


def listen(call: Call, request: Listen) -> Done:
    bridge = Bridge(call.caller, call.project.id, request, call.emit, call.cancelled)
    call.emit({"ready": True})
    call.store.bridges.add(bridge)
    try:
        call.cancelled.wait()
    finally:
        call.store.bridges.remove(bridge)
    return Done()


def model_changed(call: Call, request: ModelChanged) -> Done:
    for bridge in call.store.bridges.connected():
        if bridge.caller.bridge_id == call.caller.bridge_id:
            bridge.info = bridge.info.model_copy(update={"model": request.model, "models": request.models})
    call.store.bridges.changed()
    return Done()
