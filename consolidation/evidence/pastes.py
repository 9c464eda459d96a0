"""Prose that was pasted with no mark looks like the user's own. The surrounding words tell them apart.

A model that has read the paste may be fooled by it, so a separate call sees only the surrounding words.
"""

import re
from typing import NamedTuple

from ...core.text import one_line
from ...core.text.sentences import PROSE_BREAK
from .grounding import content_stems
from .voices import LocatedQuote, split_prompt

# A paste may also start after a colon, and start or end at a quotation mark.
_AROUND_PASTE = r"\n+|(?<=:)\s+|(?<=：)|(?=[“「])|(?<=[”」])|(?<=\s)(?=\")|(?<=\")\s+"
_BREAK = re.compile(f"{_AROUND_PASTE}|{PROSE_BREAK.pattern}", PROSE_BREAK.flags)
_HANDS_OVER = re.compile(r"[?？؟:：]\s*$")
_SHOWN_CHARS = 160
_HIDDEN = "[TEXT]"


class Outline(NamedTuple):
    text: str
    looks_pasted: bool
    """Line breaks, quotation marks or a lead-in suggest a paste. If false, the text just follows another sentence."""


def outline(passage: LocatedQuote, claimed: str) -> Outline | None:
    """The message with the claim's part hidden. None if nothing else in the message could introduce a paste."""
    typed = "\n".join(split_prompt(passage.episode)[0]).strip()
    start = typed.find(passage.quote)
    end = start + len(passage.quote)
    cuts = [0, *(position for found in _BREAK.finditer(typed) for position in found.span()), len(typed)]
    spans = [(first, last) for first, last in zip(cuts[::2], cuts[1::2], strict=True) if typed[first:last].strip()]
    parts = [typed[first:last] for first, last in spans]
    hidden = {number for number, (first, last) in enumerate(spans) if first < end and last > start}
    # A fooled model may quote the user's question, or the whole message, for a claim that it took from the paste.
    shared = [len(content_stems(claimed) & content_stems(part)) for part in parts]
    source = {number for number, count in enumerate(shared) if count and count == max(shared)}
    if source and (len(hidden) == len(parts) or hidden.isdisjoint(source)):
        hidden = source
    if len(hidden) == len(parts):  # show the shorter of the first and last parts, the likelier to be the user's
        hidden.discard(min(0, len(parts) - 1, key=lambda number: len(parts[number])))
    around = [part for number, part in enumerate(parts) if number not in hidden]
    is_in_quotes = any(parts[number].startswith(('"', "“", "「")) for number in hidden)
    looks_pasted = "\n" in typed or is_in_quotes or any(map(_HANDS_OVER.search, around))
    if not (hidden and around and (looks_pasted or min(hidden))):
        return None
    shown = {0, len(parts) - 1, *(number for number, part in enumerate(parts[: min(hidden)]) if part.endswith(":"))}
    shown |= {number for number, part in enumerate(parts) if "?" in part and "\n" not in typed}
    pieces = (
        _HIDDEN if number in hidden else one_line(part, _SHOWN_CHARS) if number in shown else "…"
        for number, part in enumerate(parts)
    )
    return Outline(re.sub(r"(?m)^(…|\[TEXT\])(?:\n\1)+$", r"\1", "\n".join(pieces)), looks_pasted)
