"""What kind of prompt this is, told from its words alone and before any search.

The word lists are English. A prompt in another language counts as having a topic, and the gate decides.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ...core.text.sentences import sentences
from ..retrieval.periods import names_a_time
from ..retrieval.question import TOPIC_CHARS, Question, topic_words
from .live_state import is_about_live_state
from .replies import answers, refers_to_the_talk

Intent = Literal["topic", "follow-up", "resume", "live state", "chatter"]

_SHORT_PROMPT_WORDS = 25
_FOLLOW_UP_TOPIC_WORDS = 2

_CLEANED_CHARS = 4000
_SHELL_PROMPT = re.compile(
    r"^(?:\(\S+\) )?(?:[\w.-]+@[\w.-]+[: ]\S{0,200} ?[$%#]|➜ +\S+(?: git:\S+)?(?: ✗)?) ", re.MULTILINE
)
_SLASH_COMMAND = re.compile(r"\A\s*/[\w:-]+(?!\S)")
_LINK = re.compile(r"https?://[^\s/]+(?:/[^\s/?#]+(?=/[^\s?#]))*+/?([^\s?#]*)\S*")
_RESUME = re.compile(
    r"\b(?:where (?:did|had|have) (?:we|i|you) (?:(?:leave|left) (?:off|things|it)|stop\b|get to|got to)"
    r"|where (?:were we|was i|(?:we|i|you) were)(?! (?!working|doing)\w+ing\b)"
    r"|where (?:we|i|you) (?:left off|stopped)|catch me up"
    r"|what (?:were we|was i|have we been) (?:last )?(?:doing|working on)"
    r"|(?:continue|resume|carry on|pick up) (?:from |with )?(?:the |our |my |this )?"
    r"(?:last time|yesterday|(?:last|latest|previous|prior|earlier|other|old|\w+'s) session)"
    r"|what did (?:we|i|you) (?:do|work on) (?:last time|in the (?:last|previous) session))"
)
_ANOTHER_SESSION = re.compile(r"\b(?:session|last (?:time|night|week)|yesterday|(?:leave|left) off)\b")
_ABOUT_THE_PAST = re.compile(
    r"\b(?:do you (?:remember|recall|know about)|remind me|last (?:time|session)|(?:previous|earlier|other) session"
    r"|(?:did|didn't|have|had) (?:we|i) (?!just|got to)|(?:we|i) (?:decided|agreed|discussed|chose|settled|tried|said))"
)
_ASKS_WHAT_HAPPENED = re.compile(
    r"\bwhat (?:\w+ )?(?:did|have|has|was|were|happened|changed)\b(?!.*\b(?:got|have) to\b)|\b(?:summari[sz]e|recap)\b"
)
_POINTS_BACK = re.compile(
    r"\b(?:same|other|another|too|also|again|likewise|(?:what|how) about"
    r"|(?:did|have) we .*\b(?:it|that|this))\b"
)
_REPORTS_SUCCESS = re.compile(
    r"\b(?:that|this|it) (?:fixed|solved|helped|helps)(?: (?:it|that|things))?(?= ?(?:[,.!]|$))"
)
_REPEATS_A_TASK = re.compile(r"\b(?:same|likewise|the others?|the next one|the second one)\b")
# In capitals, camelCase or snake_case, or capitalised within the prompt.
_NAME = re.compile(r"[A-Z]{2}|[a-z][A-Z_]|(?<=\w )[A-Z][a-z]")
_STATES_A_FAULT = re.compile(r"\w (?:is|are) \w+ again\b")
_CARRIES_ON = re.compile(r"(?:and )?(?:on|in|for|with)\b")


@dataclass(frozen=True)
class ParsedPrompt:
    intent: Intent
    question: Question
    """What to search for: the prompt, with the topic that a follow-up borrows, or without the request to resume."""
    asks_about_the_past: bool = False
    names_another_session: bool = False
    is_reply: bool = False
    """The prompt reacts to the assistant's last reply, which then supplies most of its topic."""
    follows_others: bool = False
    """The prompt is not the first one that the model can see."""
    own_words: tuple[str, ...] = ()
    """The topic words that a follow-up adds to those it borrows."""
    alone: "ParsedPrompt | None" = None
    """The same prompt parsed as a new topic, for an ambiguous follow-up such as "what about CORS?"."""

    @property
    def is_in_mid_work(self) -> bool:
        return self.follows_others and not self.asks_about_the_past


def without_addresses(prompt: str) -> str:
    """Strip shell prompts, a slash command's name and all but the last part of each link, which carry no topic."""
    head = _LINK.sub(r"\1", _SHELL_PROMPT.sub("", _SLASH_COMMAND.sub("", prompt[:_CLEANED_CHARS])))
    return head + prompt[_CLEANED_CHARS:]


def parse_prompt(question: Question, earlier: Sequence[str] = ()) -> ParsedPrompt:
    """`earlier` holds the session's previous prompts, oldest first."""
    parsed = replace(_classify(question, earlier), follows_others=bool(earlier))
    return replace(parsed, alone=parsed.alone and replace(parsed.alone, follows_others=True))


def _classify(question: Question, earlier: Sequence[str]) -> ParsedPrompt:
    prompt = question.text
    head = " ".join(prompt.lstrip()[:TOPIC_CHARS].casefold().replace("’", "'").split())
    topic = topic_words(_REPORTS_SUCCESS.sub("", head)) if _REPORTS_SUCCESS.search(head) else question.topic_words
    about_a_time = any(_ASKS_WHAT_HAPPENED.search(part) and names_a_time(part) for part in sentences(head))
    about_the_past = about_a_time or bool(_ABOUT_THE_PAST.search(head))
    is_reply = bool(earlier) and not about_the_past and (answers(head) or refers_to_the_talk(head))
    if head.count(" ") >= _SHORT_PROMPT_WORDS:
        return ParsedPrompt("topic", question, about_the_past, is_reply=is_reply)
    if _RESUME.search(head):
        return ParsedPrompt(
            "resume", replace(question, text=_RESUME.sub("", head)), True, bool(_ANOTHER_SESSION.search(head))
        )
    if is_about_live_state(head, topic):
        return ParsedPrompt("live state", question)
    if not (topic or about_a_time or _REPEATS_A_TASK.search(head)):
        return ParsedPrompt("chatter", question)
    own = ParsedPrompt("topic" if topic or about_a_time else "chatter", question, about_the_past, is_reply=is_reply)
    if about_a_time or len(topic) > _FOLLOW_UP_TOPIC_WORDS or not _POINTS_BACK.search(head):
        return own
    lender = next(filter(_has_a_topic_to_lend, reversed(earlier)), None)
    if lender is None:
        return own
    borrowed = replace(question, text=f"{' '.join(topic)} {lender}".strip())
    alone = own if topic and _may_stand_alone(prompt, head) else None
    return ParsedPrompt("follow-up", borrowed, about_the_past, own_words=tuple(topic), alone=alone)


def _may_stand_alone(prompt: str, head: str) -> bool:
    """A new topic may be "what about CORS?", but not "what about errors?" or "on Android too"."""
    leans_on_the_talk = refers_to_the_talk(head) or _CARRIES_ON.match(head) or _REPEATS_A_TASK.search(head)
    return not leans_on_the_talk and bool(_NAME.search(prompt[:TOPIC_CHARS]) or _STATES_A_FAULT.search(head))


def _has_a_topic_to_lend(prompt: str) -> bool:
    """Whether a follow-up can borrow this prompt's topic: true for "fix getUserById", false for "run tests"."""
    count = len(topic_words(prompt))
    return count > _FOLLOW_UP_TOPIC_WORDS or (count == _FOLLOW_UP_TOPIC_WORDS and bool(_NAME.search(prompt)))
