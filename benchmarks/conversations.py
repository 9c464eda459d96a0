"""LoCoMo and LongMemEval, read as episodes with questions whose evidence is known."""

import json
import lzma
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pi_lore.core.records.base import hash_id
from pi_lore.core.records.episode import Episode

_SECONDS_PER_TURN = 20
_UNANSWERABLE = 5


@dataclass
class History:
    """What one person said over many chats, and what is asked about it afterwards."""

    owner: str
    now: float = 0
    episodes: list[Episode] = field(default_factory=list[Episode])
    questions: list[tuple[str, list[str]]] = field(default_factory=list[tuple[str, list[str]]])
    """Each with the id of the episode that holds each piece of its evidence."""

    def add_chat(self, at: float, messages: Iterable[tuple[bool, str]]) -> list[str]:
        """Messages say whether the user wrote them. Gives the id of the episode that each became part of."""
        session = hash_id(self.owner, str(len(self.episodes)))
        turns: list[list[str]] = []
        ids: list[str] = []
        for is_user, text in messages:
            if is_user or not turns:
                turns.append([text if is_user else ""])
            if not is_user:
                turns[-1].append(text)
            ids.append(hash_id(session, str(len(turns) - 1)))
        for number, (prompt, *replies) in enumerate(turns):
            place: dict[str, Any] = {"owner": self.owner, "session_id": session, "at": at + number * _SECONDS_PER_TURN}
            reply = "\n".join(replies).strip()
            self.episodes.append(Episode(id=hash_id(session, str(number)), prompt=prompt, reply=reply, **place))
        return ids


def locomo(data: Path) -> Iterator[History]:
    for number, sample in enumerate(_load(data, "locomo")):
        history, talk = History(f"locomo-{number}"), sample["conversation"]
        episode_of: dict[str, str] = {}
        for name in sorted((key for key in talk if re.fullmatch(r"session_\d+", key)), key=lambda key: int(key[8:])):
            at = _time(talk[f"{name}_date_time"], "%I:%M %p on %d %B, %Y")
            ids = history.add_chat(at, ((n % 2 == 0, _spoken(line)) for n, line in enumerate(talk[name])))
            episode_of.update(zip((line["dia_id"] for line in talk[name]), ids, strict=True))
            history.now = at + 86_400
        for item in sample["qa"]:
            cited = set(re.findall(r"D\d+:\d+", " ".join(item.get("evidence", [])))) & episode_of.keys()
            if cited and item["category"] != _UNANSWERABLE:
                history.questions.append((item["question"], [episode_of[line] for line in sorted(cited)]))
        yield history


def longmemeval(data: Path) -> Iterator[History]:
    form = "%Y/%m/%d (%a) %H:%M"
    for number, item in enumerate(_load(data, "longmemeval")):
        history = History(f"longmemeval-{number}", now=_time(item["question_date"], form))
        evidence: list[str] = []
        for date, messages in zip(item["haystack_dates"], item["haystack_sessions"], strict=True):
            ids = history.add_chat(_time(date, form), ((m["role"] == "user", m["content"]) for m in messages))
            evidence += [key for key, message in zip(ids, messages, strict=True) if message.get("has_answer")]
            history.now = max(history.now, _time(date, form) + 3600)
        if evidence:
            history.questions.append((item["question"], evidence))
            yield history


def _load(data: Path, name: str) -> Any:
    """Nothing when the folder lacks the set."""
    packed, plain = data / f"{name}.json.xz", data / f"{name}.json"
    if packed.exists():
        return json.loads(lzma.decompress(packed.read_bytes()))
    return json.loads(plain.read_bytes()) if plain.exists() else []


def _spoken(line: dict[str, str]) -> str:
    picture = f" [image: {line['blip_caption']}]" if line.get("blip_caption") else ""
    return f"{line['speaker']}: {line['text']}{picture}"


def _time(text: str, form: str) -> float:
    return datetime.strptime(text, form).replace(tzinfo=UTC).timestamp()
