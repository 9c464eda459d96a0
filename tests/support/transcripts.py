"""Writing Pi session files for tests."""

import json
import re
import uuid
from datetime import UTC, datetime

from pi_lore.core.paths import agent_folder

START_MS = 1_750_000_000_000


def iso(milliseconds):
    return datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Session:
    """Each method appends an entry after `leaf`, a second later than the last, and returns its id."""

    def __init__(self, cwd, start=START_MS, folder=None, **header):
        self.id, self.cwd, self.now, self.leaf, self.entries = str(uuid.uuid4()), cwd, start, None, []
        self.header = {
            "type": "session",
            "version": 3,
            "id": self.id,
            "timestamp": iso(start),
            "cwd": str(cwd),
        } | header
        folder = folder or agent_folder() / "sessions" / f"--{re.sub('[/:]', '-', str(cwd)[1:])}--"
        self.path = folder / f"{start}_{self.id}.jsonl"

    def add(self, kind, **fields):
        self.now += 1000
        entry = {"type": kind, "id": uuid.uuid4().hex[:8], "parentId": self.leaf, "timestamp": iso(self.now)}
        self.entries.append(entry | fields)
        self.leaf = entry["id"]
        return self.leaf

    def message(self, role, content, **fields):
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        return self.add("message", message={"role": role, "content": blocks, "timestamp": self.now + 1000} | fields)

    def user(self, text, **fields):
        return self.message("user", text, **fields)

    def queued(self, text):
        """Typed just before the last entry was written."""
        return self.user(text, timestamp=self.now - 1)

    def assistant(self, content, stop="stop"):
        tokens = {"input": 1, "output": 1, "cacheRead": 0, "cacheWrite": 0}
        usage = tokens | {"totalTokens": 2, "cost": dict.fromkeys([*tokens, "total"], 0)}
        fields = {"api": "openai-completions", "provider": "mock", "model": "m1", "usage": usage}
        return self.message("assistant", content, stopReason=stop, **fields)

    def tool(self, name, output="", ok=True, **arguments):
        call_id = uuid.uuid4().hex
        self.assistant([{"type": "toolCall", "id": call_id, "name": name, "arguments": arguments}], "toolUse")
        return self.message("toolResult", output, toolCallId=call_id, toolName=name, isError=not ok)

    def turn(self, prompt, reply="Done."):
        self.user(prompt)
        self.assistant(reply)
        return self

    def marker(self, custom_type, **data):
        return self.add("custom", customType=custom_type, data=data)

    def fork(self):
        copy = Session(self.cwd, self.now + 1000, self.path.parent, parentSession=str(self.path))
        copy.entries, copy.leaf = list(self.entries), self.leaf
        return copy

    def text(self):
        lines = (json.dumps(line, ensure_ascii=False, separators=(",", ":")) for line in (self.header, *self.entries))
        return "".join(f"{line}\n" for line in lines)

    def save(self):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(self.text(), encoding="utf-8")
        return self.path
