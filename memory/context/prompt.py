"""What kind of prompt this is, told from its words alone and before any search.

The word lists are English. A prompt in another language counts as having a topic, and the gate decides.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..recall.periods import names_a_time

Intent = Literal["topic", "follow-up", "resume", "live state", "chatter"]

# Grammar, reactions, and the verbs that steer an agent: none says what the work is about.
_FILLERS = """
a about above actually after again ago ahead all almost already alright also always am amazing an and another any
anything anyway are aren as at awesome back bad be because been before being below best better bit both brilliant btw
but by bye can cannot carry cheers come continue cool correct could couldn d did didn do does doesn doing don done
each either else enough even ever every everything exactly excellent fine first for from get gets give go goes going
gonna good got great guess had has hasn have haven he hello her here hey hi him his hm hmm hope how i idea if
implement implementing in instead into is isn it its job just k keep kind know last leave left let lets lgtm like ll
lol look looked looks lot m make makes many maybe me mean might more morning most much must my nah need needs never
next nice no none nope nor not nothing now np of off oh ok okay on once one ones only oops or other others our out
over perfect please pls possible possibly probably proceed quite re ready really rest right s said same say second see
seem seems sense shall she should shouldn so some something sorry sounds start still stop stuff such sure t take tell
than thank thanks that the their them then there these they thing things think this those though thoughts through thx
time to too try two um under until up us ve very wait want was wasn way we well went were what whatever when where
whether which while who why will with without won work worked working works would wouldn wow wrong yay yeah yep yes
yet yo you your yup
"""
_NO_TOPIC = frozenset(_FILLERS.split())
_WORD = re.compile(r"[^\W_]+")
_HEAD_CHARS = 600
_OPENING_CHARS = 60
_SHORT_PROMPT_WORDS = 25
_FOLLOW_UP_TOPIC_WORDS = 2

_RESUME = re.compile(
    r"\b(?:where (?:did|had|have) (?:we|i|you) (?:(?:leave|left) (?:off|things|it)|stop\b|get to|got to)"
    r"|where (?:were we|was i|(?:we|i|you) were)(?= ?(?:[?.,!]|$)| (?:with|on|in|at|again|last|yesterday|before)\b)"
    r"|where (?:we|i|you) (?:left off|stopped)|catch me up"
    r"|what (?:were we|was i|have we been) (?:last )?(?:doing|working on)"
    r"|(?:continue|resume|carry on|pick up) (?:from |with )?(?:the |our |my )?"
    r"(?:last time|yesterday|(?:last|latest|previous|earlier|other|old|today's|morning's) session)"
    r"|what did (?:we|i|you) (?:do|work on) (?:last time|in the (?:last|previous) session))"
)
_ANOTHER_SESSION = re.compile(r"\b(?:session|last (?:time|night|week)|yesterday|(?:leave|left) off)\b")
_ABOUT_THE_PAST = re.compile(
    r"\b(?:do you (?:remember|recall|know about)|remind me|last (?:time|session)|(?:previous|earlier|other) session"
    r"|(?:did|didn't|have|had) (?:we|i) (?!just)|(?:we|i) (?:decided|agreed|discussed|chose|settled|tried|said))"
)
_ASKS_WHAT_HAPPENED = re.compile(r"\b(?:what (?:\w+ )?(?:did|have|has|was|were|happened|changed)|summar\w+|recap)\b")
_POINTS_BACK = re.compile(
    r"\b(?:same|other|another|too|also|again|likewise|(?:what|how) about"
    r"|(?:did|have) we .*\b(?:it|that|this))\b"
)
_ANSWERS = re.compile(r"\W*(?:no|nope|yes|yeah|yep|exactly|agreed|actually|but|wait|instead|still|that|it)\b", re.I)
_TAKES_BACK = re.compile(r"(?:\W*\w+){0,2}?\W*(?:(?:revert|undo) (?:that|this|it)|(?<=[,.] )no)\b", re.I)
_OBJECTION = re.compile(r"\b(?:don['’]?t|not|never|stop|wrong|rather|instead|revert|undo|roll back)\b", re.I)
_REPORTS_SUCCESS = re.compile(
    r"\b(?:that|this|it) (?:fixed|solved|helped|helps)(?: (?:it|that|things))?(?= ?(?:[,.!]|$))"
)
_REFERS_TO_THE_TALK = re.compile(r"\b(?:it|that|this|those|these|them)\b")
_REPEATS_A_TASK = re.compile(r"\b(?:same|likewise|the others?|the next one|the second one)\b")
_LIVE_STATE = re.compile(
    r"(?:^|[,.;] )(?:is|are|did|do|does|has|have|any|anything|everything|all)\b[^.?]{0,50}"
    r"\b(?:(?:un)?commit+(?:ed)?|(?:un)?pushed|(?:un)?staged|saved|running|pass(?:ing)?|green|clean|finished|done"
    r"|compiles?|up to date|still there)(?: (?:yet|now|already|everything|it|that|changes|files|work|left))* ?(?:\?|$)"
    r"|(?:^|[,.;] )(?:is|are)\b[^.?]{0,50} (?<!ed )(?<!set )(?:up|down|failing)(?: (?:yet|now|again))? ?(?:\?|$)"
    r"|\bwh(?:at|ich) (?:\w+ )?(?:did|have|was) (?:i|you|we|that) just\b"
    r"|\bwh(?:at|ich) (?:branch|directory|folder|commit) (?:am i|are we|are you|is this)\b"
    r"|\bwhat(?:'s| is| has) (?:changed|staged|running|uncommitted|the (?:git )?(?:status|diff)) ?(?:\?|$)"
)
_ASKS_FOR_MORE = re.compile(r"\b(?:why|how|decided?|agreed?|remember|supposed|should|say|said)\b")
# "Are passwords hashed before they are saved?" asks for a rule.
_CONDITION = re.compile(r"\b(?:before|after|when|whenever|always|ever)\b")
_ROUTINE_COMMAND = re.compile(
    r"(?:(?:show |check )?(?:ls|pwd|git (?:status|diff|log))|(?:commit|push|undo|revert|retry|run) ?)+"
)


@dataclass(frozen=True)
class Reading:
    intent: Intent
    query: str
    """What to search for: the prompt, with the topic that a follow-up borrows, or without the request to resume."""
    asks_about_the_past: bool = False
    names_another_session: bool = False
    is_reply: bool = False
    """It reacts to what the assistant just said, which is then most of what it is about."""
    alone: "Reading | None" = None
    """A follow-up such as "what about CORS?" may instead be a new topic, which is this."""


def topic_words(text: str) -> list[str]:
    """The words at the start of `text` that could say what it is about."""
    return [word for word in _WORD.findall(text[:_HEAD_CHARS].casefold()) if word not in _NO_TOPIC]


def answers(text: str) -> bool:
    """Whether a prompt opens as an answer to the turn before it."""
    return bool(_ANSWERS.match(text) or _TAKES_BACK.match(text[:_OPENING_CHARS]))


def may_object(text: str) -> bool:
    """Whether a prompt opens against something, which need not be the turn before it."""
    return bool(_OBJECTION.search(text[:_OPENING_CHARS]))


def is_filler(word: str) -> bool:
    return word in _NO_TOPIC


def read_prompt(prompt: str, earlier: Sequence[str] = ()) -> Reading:
    """`earlier` holds the session's previous prompts, oldest first."""
    head = " ".join(prompt.lstrip()[:_HEAD_CHARS].casefold().replace("’", "'").split())
    topic = topic_words(_REPORTS_SUCCESS.sub("", head))
    about_a_time = bool(_ASKS_WHAT_HAPPENED.search(head)) and names_a_time(head)
    about_the_past = about_a_time or bool(_ABOUT_THE_PAST.search(head))
    is_reply = (
        bool(earlier)
        and not about_the_past
        and (answers(head) or bool(_REFERS_TO_THE_TALK.search(head[:_OPENING_CHARS])))
    )
    if head.count(" ") >= _SHORT_PROMPT_WORDS:
        return Reading("topic", prompt, about_the_past, is_reply=is_reply)
    if _RESUME.search(head):
        return Reading("resume", _RESUME.sub("", head), True, bool(_ANOTHER_SESSION.search(head)))
    if _is_about_live_state(head, topic):
        return Reading("live state", prompt)
    repeats_a_task = bool(_REPEATS_A_TASK.search(head))
    if not (topic or about_a_time or repeats_a_task):
        return Reading("chatter", prompt)
    own = Reading("topic" if topic or about_a_time else "chatter", prompt, about_the_past, is_reply=is_reply)
    is_follow_up = len(topic) <= _FOLLOW_UP_TOPIC_WORDS and _POINTS_BACK.search(head) and not about_a_time
    if lender := next(filter(_has_a_topic_to_lend, reversed(earlier)), None) if is_follow_up else None:
        query = f"{' '.join(topic)} {lender}".strip()
        return Reading("follow-up", query, about_the_past, alone=None if repeats_a_task else own)
    return own


def _is_about_live_state(head: str, topic: list[str]) -> bool:
    if _ASKS_FOR_MORE.search(head):
        return False
    asked = _LIVE_STATE.search(head)
    return bool((asked and not _CONDITION.search(asked[0])) or _ROUTINE_COMMAND.fullmatch(" ".join(topic)))


def _has_a_topic_to_lend(prompt: str) -> bool:
    count = len(topic_words(prompt))
    if count != _FOLLOW_UP_TOPIC_WORDS:
        return count > _FOLLOW_UP_TOPIC_WORDS
    return read_prompt(prompt).intent == "topic" and not _POINTS_BACK.search(prompt[:_HEAD_CHARS].casefold())
