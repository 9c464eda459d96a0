"""What each reading is shown of a turn. Third-party text cannot become a rule, since the user side never sees it."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from ..core.records.episode import Episode
from ..core.records.fact import Fact
from ..core.steps.failures import error_of
from ..core.steps.runs import acting, failures_in, is_edit
from ..core.steps.shell import command_key
from ..core.text import estimate_tokens, one_line
from ..core.text.sentences import sentences_and_breaks
from .evidence.grounding import content_stems, word_overlap
from .evidence.reading import Side
from .evidence.voices import dialog_of, saw_outside_text, split_prompt
from .prompt import ending, head_and_tail

TurnView = dict[str, object]

_MOST_TYPED_TOKENS = 3000
_ONE_WORD = re.compile(r"[!-~]{0,24}")
_EARLIER_SHOWN = 2
_ASKED_TOKENS = 40
_ANSWER_TOKENS = 40
_PROPOSAL_TOKENS = 120
_CONTEXT_TOKENS = 60
_CONCLUSION_TOKENS = 120
_FINDING_TOKENS = 70
_COMMAND_CHARS = 130
_ERROR_CHARS = 220
_STEPS_AFTER_A_FAILURE = 3
_STEPS_IN_AN_ENTRY = 12
_FILES_SHOWN = 4
_QUESTIONS_SHOWN = 12
_KNOWN_CHARS = 120
_LABEL_CHARS = 40
_MARKUP = re.compile(r"\*\*|^#+ |^[-|: ]{3,}$", re.MULTILINE)


def typed_entries(episode: Episode, earlier: Sequence[tuple[Episode, str]], tokens: int) -> list[TurnView]:
    """The user's own words and nothing else, in pieces of about `tokens`. A single word means nothing alone."""
    typed = head_and_tail("\n".join(split_prompt(episode)[0]), _MOST_TYPED_TOKENS)
    if _ONE_WORD.fullmatch(typed):
        return []
    entries: list[TurnView] = [{"user": piece} for piece in _pieces(typed, tokens)]
    if episode.outcome == "finished" and _changed_something(episode):
        entries[0]["done"] = True
    if earlier:
        samples = list(dict.fromkeys(sentence for _, sentence in earlier))[:_EARLIER_SHOWN]
        entries[0]["earlier"] = {"sessions": len(earlier), "like": samples}
    return entries


def work_entries(episode: Episode, previous: Episode | None, shown: set[str], *, follows_on: bool) -> list[TurnView]:
    """The turn in brief. `shown` holds the commands and errors already shown, and is updated in place."""
    typed = "\n".join(split_prompt(episode)[0])
    steps = list(_telling_steps(episode, previous, shown))
    proposal = _proposal(typed, previous, follows_on=follows_on)
    conclusion = _conclusion(episode, previous, has_steps=bool(steps))
    dialog = [
        {"proposal": head_and_tail(asked, _CONTEXT_TOKENS), "answer": head_and_tail(answer, _PROPOSAL_TOKENS)}
        for asked, answer in dialog_of(episode)[-_QUESTIONS_SHOWN:]
    ]
    if not (steps or proposal or dialog or conclusion or episode.changed):
        return []
    parts = [steps[start : start + _STEPS_IN_AN_ENTRY] for start in range(0, len(steps), _STEPS_IN_AN_ENTRY)] or [[]]
    entries: list[TurnView] = [{"steps": part} for part in parts]
    entries[0] = {"reply_before": proposal, "user": head_and_tail(typed, _ASKED_TOKENS), "asked": dialog} | entries[0]
    ended = "" if episode.outcome == "finished" else episode.outcome
    entries[-1] |= {"changed": " ".join(episode.changed[:_FILES_SHOWN]), "reply": conclusion, "ended": ended}
    return [{name: value for name, value in entry.items() if value} for entry in entries]


def known_entry(fact: Fact, side: Side, typed: set[str]) -> str:
    """On the user side, a fact that the user did not state shows only a label: enough for the user to overrule it."""
    slot = f"{fact.subject}; {fact.attribute}" if fact.has_slot else ""
    if side == "user" and fact.basis != "stated":
        value = (
            one_line(fact.value, _LABEL_CHARS) if slot and word_overlap(content_stems(fact.value), typed) == 1 else "?"
        )
        return f"({one_line(fact.subject, _LABEL_CHARS)}; {one_line(fact.attribute, _LABEL_CHARS)}) {value}"
    label = slot or ("open" if fact.category == "open" else "")
    return f"({label}) " * bool(label) + one_line(fact.text, _KNOWN_CHARS)


def _pieces(text: str, tokens: int) -> list[str]:
    pieces = [""]
    parts = (part for each in sentences_and_breaks(text) for part in re.findall(r".{1,300}", each, re.DOTALL))
    for part in parts:
        if pieces[-1] and estimate_tokens(pieces[-1] + part) > tokens:
            pieces.append("")
        pieces[-1] += part
    return pieces


def _changed_something(episode: Episode) -> bool:
    return bool(episode.changed) or any(tool.ok and (is_edit(tool) or acting(tool)) for tool in episode.tools)


def _telling_steps(episode: Episode, previous: Episode | None, shown: set[str]) -> Iterator[object]:
    """Failures with what followed, and each other command once. Never the output of a step that worked."""
    failures = {id(step): error_of(step) for step in failures_in(episode.tools)}
    was_cut_short = previous is not None and previous.outcome == "interrupted"
    unresolved = failures_in(previous.tools[-_STEPS_AFTER_A_FAILURE:]) if previous and was_cut_short else []
    following = _STEPS_AFTER_A_FAILURE * bool(unresolved)
    failing = {command_key(each.words) for step in unresolved for each in acting(step)}
    for are_edits, run in groupby((s for s in episode.tools if id(s) in failures or is_edit(s) or acting(s)), is_edit):
        steps = list(run)
        if are_edits:
            if following and (names := [step.target.rpartition("/")[2] for step in steps if step.ok]):
                following -= 1
                yield {"edited": " ".join(list(dict.fromkeys(names))[:_FILES_SHOWN])}
            continue
        for step in steps:
            command, keys = one_line(step.target, _COMMAND_CHARS), {command_key(each.words) for each in acting(step)}
            if error := failures.get(id(step)):
                following, failing = _STEPS_AFTER_A_FAILURE, failing | keys
                if error not in shown:
                    yield {"ran": command, "failed": one_line(error, _ERROR_CHARS)}
                shown.add(error)
            elif step.failed:
                continue
            elif keys & failing or following or any(not key.startswith("git ") for key in keys - shown):
                following = 0 if keys & failing else max(following - 1, 0)
                failing -= keys
                shown.update(keys)
                yield command


def _proposal(typed: str, previous: Episode | None, *, follows_on: bool) -> str:
    """The end of the reply that a short message may accept or refuse."""
    if previous is None or not typed or estimate_tokens(typed) > _ANSWER_TOKENS:
        return ""
    reply = _plain(previous.reply)
    if re.search("[?？؟]", reply[-300:]):
        return ending(reply, _PROPOSAL_TOKENS)
    was_shown = follows_on and previous.changed
    is_routine = _changed_something(previous) and not previous.changed
    return "" if was_shown or is_routine or _ONE_WORD.fullmatch(reply) else ending(reply, _CONTEXT_TOKENS)


def _conclusion(episode: Episode, previous: Episode | None, *, has_steps: bool) -> str:
    """Nothing for a turn that only committed, or that only read what others wrote."""
    if episode.changed or failures_in(episode.tools) or any(map(is_edit, episode.tools)):
        return head_and_tail(_plain(episode.reply), _CONCLUSION_TOKENS)
    only_routine = any(map(acting, episode.tools)) and not has_steps
    if not episode.tools or only_routine or saw_outside_text(episode, previous):
        return ""
    return head_and_tail(_plain(episode.reply), _FINDING_TOKENS)


def _plain(reply: str) -> str:
    return " ".join(_MARKUP.sub("", reply).split())
