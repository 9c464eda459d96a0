"""What each speaker's words can establish. A check that fails raises `UnsupportedError`."""

import re

from ...core.records.episode import Episode, ToolUse
from ...core.records.fact import Evidence, FactKind
from ..answer import Proposal
from . import wording
from .grounding import share, supports, terms
from .reading import Reading, UnsupportedError
from .stance import stance_of
from .voices import Passage, outside_text, own_sentences, plain, sentences, took_in_prose

_CHANGING_TOOL = re.compile(r"edit|write|patch|create|replace", re.IGNORECASE)
_CHOSEN_TESTS = re.compile(r"(?<=-k )\S+|\S*(?:test|spec)\S*\.\w+\S*", re.IGNORECASE)
_ANY_TEST = terms("test spec suite unit all status")
_EARLIER_QUOTES_KEPT = 2
_SAME_WORDS = 0.6


def cite(passage: Passage) -> Evidence:
    speaker = "assistant" if passage.voice == "foreign" else passage.voice
    return Evidence(quote=passage.quote, speaker=speaker, at=passage.episode.at, episode_id=passage.episode.id)


def weigh_user(
    proposal: Proposal, passage: Passage, wanted: set[str], reading: Reading
) -> tuple[FactKind, list[Evidence]]:
    """The kind of fact that the user's sentence amounts to, and its evidence."""
    episode, sentence = passage.episode, passage.sentence
    stated = stating(sentence, wanted)
    lasting = bool(wording.LASTING.search(sentence))
    if wording.REPORTED.search(stated) or wording.USER_WISH.search(stated):
        raise UnsupportedError("the user was quoting someone else")
    if wording.ONE_TASK.search(stated) and proposal.kind != "project_state":
        raise UnsupportedError("an instruction for one task")
    if episode.outcome == "abandoned" and not (lasting and proposal.kind == "preference"):
        raise UnsupportedError("the user went back on that turn")
    if wording.is_speculation(stated):
        if not wording.REQUEST.match(stated) or wording.WHAT_IF.search(stated):
            raise UnsupportedError("a question or a what-if")
        if not (lasting and proposal.kind == "preference"):
            return "decision", [cite(passage), *_carried_out(episode, stated, wanted)]
    if earlier := reading.corrections.before(stated, episode):
        return "preference", [cite(passage), *earlier[:_EARLIER_QUOTES_KEPT]]
    explains_how = proposal.kind in ("pattern", "code", "fact") and re.search(r"\b(?:with|via|using)\b", stated)
    if not lasting and not explains_how and wording.CHORE.match(stated):
        raise UnsupportedError("an instruction for one task")
    if episode.outcome != "finished" and wording.DONE.search(proposal.text) and not wording.DONE.search(sentence):
        raise UnsupportedError(f"the work was {episode.outcome}, not finished")
    if not lasting and wording.COMMAND.match(stated) and proposal.kind == "preference":
        if not re.search(r"\buse\b", stated, re.IGNORECASE):
            raise UnsupportedError("an instruction for one task")
        return "decision", [cite(passage)]
    return "fact" if proposal.kind == "preference" and wording.is_remark(stated) else proposal.kind, [cite(passage)]


def weigh_other(
    proposal: Proposal, passage: Passage, wanted: set[str], reading: Reading
) -> tuple[FactKind, list[Evidence]]:
    """The same for a tool's output, the assistant's reply or a summary."""
    if proposal.kind == "preference" or wording.USER_WISH.search(f"{proposal.text}\n{passage.sentence}"):
        raise UnsupportedError("only the user's own words make a preference")
    if proposal.rejected:
        raise UnsupportedError("the user did not turn it down")
    is_rule = any(map(wording.is_order, (plain(proposal.text), passage.sentence)))
    if passage.tool:
        if is_rule or proposal.kind in ("decision", "pattern"):
            raise UnsupportedError("a file or a tool's output cannot set a rule")
        if wording.WORKING_TREE.search(passage.tool.target):
            raise UnsupportedError("the state of the working tree")
        if _claims_success(proposal.text) and has_failed(passage.tool):
            raise UnsupportedError("that command failed")
        if proposal.kind == "project_state" and _ran_other_tests(passage.tool, proposal):
            raise UnsupportedError("that command ran other tests")
    else:
        # Only excerpts of what was read are stored, so the words of a retelling cannot always be traced.
        recent = (passage.episode, reading.before(passage.episode))
        has_read = any(took_in_prose(turn) for turn in recent if turn)
        if is_rule and (has_read or any(supports(outside_text(t), terms(passage.sentence)) for t in reading.turns)):
            raise UnsupportedError("a file or a web page cannot set a rule")
        _check_assistant(proposal, passage, wanted, reading)
    return proposal.kind, [cite(passage)]


def has_failed(tool: ToolUse) -> bool:
    """A pipe hides the exit status: `pytest | tail` succeeds whatever the tests do."""
    return not tool.ok or bool(wording.FAILURE_COUNT.search(tool.output))


def _ran_other_tests(tool: ToolUse, proposal: Proposal) -> bool:
    named = terms(proposal.subject) - _ANY_TEST
    if not named or not _CHOSEN_TESTS.search(tool.target) or not re.search(r"\btest", proposal.subject, re.IGNORECASE):
        return False
    return not share(named, terms(f"{tool.target} {tool.output}"))


def _check_assistant(proposal: Proposal, passage: Passage, wanted: set[str], reading: Reading) -> None:
    episode = passage.episode
    stated = stating(passage.sentence, wanted)
    if wording.is_speculation(stated) or wording.PROPOSING.search(stated):
        raise UnsupportedError("a suggestion that the user did not accept")
    asked = [plain(said) for said in own_sentences(episode) if wording.is_speculation(said) and supports(said, wanted)]
    observed = any(supports(tool.output, wanted) for tool in episode.tools) and not any(map(wording.is_what_if, asked))
    if asked and not observed and not _changed_something(episode):
        raise UnsupportedError("an answer to a what-if")
    about_work = proposal.kind in ("decision", "project_state") or wording.DONE.search(f"{proposal.text}\n{stated}")
    if episode.outcome == "abandoned" or (episode.outcome != "finished" and about_work):
        raise UnsupportedError(f"the work was {episode.outcome}, not finished")
    if _claims_success(proposal.text) and episode.tools and has_failed(episode.tools[-1]):
        raise UnsupportedError("the turn's last command failed")
    for memory_id in episode.recalled:
        shown = reading.recalled.get(memory_id, "")
        if supports(shown, wanted) and share(terms(proposal.text), terms(shown)) >= _SAME_WORDS:
            raise UnsupportedError("the assistant was repeating a recalled memory")


def _carried_out(episode: Episode, request: str, wanted: set[str]) -> list[Evidence]:
    """The assistant's report that it did as it was asked."""
    if wording.CHORE.match(request):
        raise UnsupportedError("an instruction for one task")
    if episode.outcome != "finished" or not _changed_something(episode):
        raise UnsupportedError("a request that was not carried out")
    report = max(sentences(episode.reply), key=lambda sentence: share(wanted, terms(sentence)), default="")
    if stance_of(request).affirms(wanted) and stance_of(report).is_against(wanted):
        raise UnsupportedError("a request that was not carried out")
    return [cite(Passage(episode, "assistant", report[:400], report))] if report else []


def stating(quoted: str, wanted: set[str]) -> str:
    """Of the quoted sentences, the one that names the value."""
    parts = [clause for sentence in sentences(quoted) for clause in wording.clauses(sentence)]
    return max(parts, key=lambda part: share(wanted, terms(part)), default=quoted)


def _changed_something(episode: Episode) -> bool:
    if any(tool.ok and _CHANGING_TOOL.search(tool.name) for tool in episode.tools):
        return True
    return bool(episode.changed) or (
        any(tool.ok for tool in episode.tools) and bool(wording.DONE.search(episode.reply))
    )


def _claims_success(text: str) -> bool:
    return bool(wording.SUCCESS.search(text)) and not wording.FAILURE.search(text) and not wording.NEGATION.search(text)
