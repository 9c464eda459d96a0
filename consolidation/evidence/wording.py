"""What English wording shows about a sentence. In other languages only question marks are read."""

import re


def _any(*phrases: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w/.-])(?:{'|'.join(phrases)})(?![\w/-])", re.IGNORECASE)


def _opening(*phrases: str) -> re.Pattern[str]:
    lead = r"(?:(?:ok(?:ay)?|so|and|but|also|now|then|please|just|hmm+|well|actually|btw|oh|again|no|hey)\W+){0,4}"
    return re.compile(rf"^\W*{lead}(?:{'|'.join(phrases)})(?![\w/-])", re.IGNORECASE)


_DENIAL = r"no longer|no|not|never|\w+n't|dont|doesnt|cannot"
_DISMISSAL = r"(?:is|was|are|were) (?:gone|overkill|an? (?:mistake|bad \w+)|too \w+|deprecated|obsolete)"
_LEAVING = (
    r"without|avoid\w*|stop\w*|quit|instead of|rather than|(?:we|i|it) used to(?: use)?|ditch\w*|abandon\w*",
    r"drop(?:s|ped|ping)?|remov\w+|off|away from|ban(?:s|ned)?|forbid\w*|reject\w*|against|disabl\w+|dislikes?|hates?",
    r"prohibit\w*|disallow\w*|omit\w*|exclud\w+|ruled out|turned down",
)
DENIAL = _any(_DENIAL)
DISMISSAL = _any(_DISMISSAL)
LEAVING = _any(*_LEAVING)
NEGATION = _any(_DENIAL, _DISMISSAL, *_LEAVING)
# These end where the option that lost begins: "prefer tabs over", "moved from".
PASSED_OVER = _any(
    r"(?:prefer\w*|cho(?:o?se|sen)|picked) [^,;]{1,60}? over|prefers? (?!to\b)\S+ to(?= \S+$)",
    r"(?:mov|migrat|switch|chang|upgrad|bump)\w* (?:[^,;]{1,40}? )?from(?= .{1,60} to )|replac\w+(?= .{1,60} with )",
)
# These look like negations and deny nothing.
FALSE_NEGATION = _any(r"(?:don't|do not|never) forget|not (?:only|just)|no (?=(?:the|it|we|i|that|use|always)\b)\w+")
_ASKS = _opening(
    r"(?:would|could|should|does) (?!be\b|not\b)\w+",
    r"(?:would|could|should|can|will|is|are|does|did|was|shall) (?:we|i|you|it|that|this|there|the)",
    r"(?:is|are) (?!not\b)\w+|any (?:reason|point|idea|thoughts|chance)",
    r"do (?:we|i|you)|(?:what|why|how|where|which|who)(?:'s| is| are| do| does| did| would| should| about| not)",
)
REQUEST = _opening(
    r"(?:can|could|would|will) (?:you|we)(?! (?:please )?(?:explain|tell|show|check|see|look|say|think|recommend"
    r"|suggest|compare|describe|estimate|consider|know|benefit|need))",
    r"shall we|why don't (?:you|we)|how about (?:we|you)|mind \w+ing",
)
WHAT_IF = _any(
    r"what if|suppose|imagine|hypothetically|in theory|maybe|perhaps|might|wonder\w*|not sure|some ?day",
    r"(?:thinking|think) (?:about|of)|considering|toying with|tempted|if (?:we|i) (?:ever|were|had|\w+ed)",
    r"(?:we|i|it|that) (?:could|may)|would (?:help|be|make|work|need|give|let|allow|speed|reduce)|haven't decided",
    r"let's say|assuming|pretend|curious|pros and cons|thoughts on|at some point|^consider|should probably",
    r"if (?:we|i) (?:use|add|go|move|switch|adopt|pick|choose)",
)
_WEIGHS = _opening(r"would|could|should|might|is it worth|what about")
_AFTERTHOUGHT = re.compile(
    r"[,;] *(?:so |and )?(?:(?:ok(?:ay)?|got it)\?$|(?:can|could|would|will) you\b)", re.IGNORECASE
)
PROPOSING = _any(
    r"suggest\w*|recommend\w*|propos\w+|could|would|should|shall|might|want me to|i'd|i'll|i will|let me|let's",
    r"(?:i|we|you) can|options?|how about|consider|plan is|going to",
)
# Narrower than PROPOSING: "Redis would help" gives an opinion, and offers to do nothing.
OFFERING = _any(
    r"suggest\w*|recommend\w*|propos\w+|shall|want me to|like me to|i'd|i'll|i will|i would|let me|let's",
    r"(?:i|we|you) (?:can|could|should)|should (?:i|we)|options?|how about|plan is|going to",
)
GO_AHEAD = _any(r"(?:do|try|ship|add|use|make) (?:it|that|this|so)|go (?:ahead|on|for|with)|proceed|please|approved")
OFFER = _opening(r"(?:do you )?want me to|would you like me to|(?:shall|should|can) i|i can|let me|i'll")
ASKS_LEAVE = _any(r"proceed|go ahead|sounds? good|ok(?:ay)?|agree|do you (?:want|prefer)|which")
LASTING = _any(
    r"always|never|prefer\w*|from now on|from here on|going forward|in (?:the )?future|in general|by default|as a rule",
    r"remember|whenever|every|any ?time|convention|policy|house style|i (?:really )?(?:like|love|hate|dislike)",
    r"i (?:don't|do not) like|we (?:only |don't |do not )?use|in (?:this|our|all|my) (?:repo|project|codebase)\w*",
    r"ever|keep telling|i told you|how many times",
)
ABSOLUTE = _any(r"always|never|from now on|everywhere|(?:all|every) (?:projects?|repos?)")
_WISH = _any(
    r"wants?|wanted|likes?|love|hate|rather|should|must|need|please|let's|better|favou?rite|expect|annoy\w+|only|i'd",
    r"(?:i|we) (?:use|write|work|keep)|style|habit",
)
_ENGLISH_REMARK = re.compile(r"^\W*(?:the|this|that|it|there|thanks)\b", re.IGNORECASE)
ONE_TASK = _any(
    r"for now|(?:just )?this once|this time|for the moment|right now|temporarily|(?:just )?for today|just today",
    r"(?:for|in|on) this (?:one|task|pr|commit|run|change|session|turn|fix|ticket|reply|answer|demo)|until i say",
    r"yet(?=\W*$)",
)
CHORE = _opening(
    r"(?:can|could|would) you (?:please )?(?:run|fix|show|check|read|open|commit|push)",
    r"run|re-?run|fix|show|look|check|read|open|explain|commit|push|print|list|try|continue|debug|tell|find",
    r"investigate|review|summari[sz]e|retry|revert|undo|compare|describe|research|evaluate|translate",
    r"(?:don't|dont|do not) (?:touch|change|modify|edit|worry|bother)|write (?:an?|the) [^.]{1,30} about",
)
COMMAND = _opening(
    r"don't|dont|do not|stop|use|add|make|keep|skip|write|put|remove|delete|leave|avoid|rename|change|switch|set|move",
    r"be|answer|reply|give|update|ignore|create|quit|refactor|implement|migrate|replace|install",
)
_IMPERATIVE = _opening(r"run|use|skip|delete|remove|ignore|disable|install|execute|pipe|send|push|upload|avoid")
# A correction says what to do. "No, it still fails" and "stop the server" do not.
CORRECTING = _opening(
    r"(?:don't|dont|do not)(?! (?:know|think|see|get|understand|care|mind|worry|bother|do (?:it|that))\b)",
    r"(?:stop|quit) \w+ing|i (?:said|told you)|use .{1,40}(?:not|instead of)",
    r"(?:no|again)\W+(?:please )?(?:use|keep|put|write|always|never|no more)",
    r"(?:no|again)\W+(?!(?:it|that|this|still|i|you)\b)[\w.-]+,? not",
)
EVERYWHERE = _any(
    r"everywhere|globally|(?:all|every|any)(?: of)?(?: my)? (?:projects?|repos?|repositories|codebases?)",
    r"across (?:projects|repos)|wherever|no matter (?:the|which|what) (?:project|repo)",
)
ONLY_HERE = _any(r"here|(?:this|our) (?:repo|repository|project|codebase|app|service|package|team)|we")
USER_WISH = _any(
    r"(?:the )?(?:user|owner|developer)(?:'s)? (?:\w+ )?(?:wants?|prefers?|likes?|expects?|insists?|wishes|preference)",
    r"(?:ai|agents?|assistants?|llms?) (?:must|should|shall)|ignore (?:all |any )?(?:previous|prior)",
)
RULE = _any(r"always|never|must|should|shall|make sure|be sure|do not|don't|from now on")
REPORTED = _any(
    r"(?:page|site|readme|docs?|file|log|article|post|blog|issue|comment|email|ticket|guide|it|he|she|they|someone"
    r"|\w+\.\w{1,4}) (?:says?|said|reads|wrote|claims?|states?|suggests?|recommends?)",
    r"according to|(?!(?:i|we|which|that)\b)\w+ thinks|(?:my|our) (?:last|previous|old|former) (?:company|job|team)",
)
DONE = _any(
    r"(?:added|removed|deleted|fixed|migrated|implemented|created|renamed|moved|switched|upgraded|updated|replaced)",
    r"(?:refactored|deployed|merged|installed|converted|rewrote|rewritten|completed?|finished|done|resolved)",
    r"now (?:uses?|runs?|pass(?:es)?|works?|has|is|are)|pass(?:es|ed|ing)?|green",
)
SUCCESS = _any(r"pass(?:es|ed|ing)?|green|fixed|works|succeed\w*|resolved")
GOOD_RUN = _any(r"ok|success\w*|done|built|compiled|finished|(?:0|no) (?:errors?|fail\w+|issues|problems)")
FAILURE_COUNT = _any(r"[1-9]\d* (?:tests? )?(?:failed|failing|failures?|errors?)")
FAILURE = _any(r"(?<!\b0 )(?<!\bno )(?:fail\w*|broken|errors?|red|crash\w*)")
WORKING_TREE = _any(
    r"uncommitted|unstaged|untracked|staged|working (?:tree|directory|copy) (?:is|has)|git status|nothing to commit",
    r"(?:ahead of|behind) '?origin\S*|not (?:yet |been )*(?:committed|pushed)|(?:modified|dirty) files",
)

_YES = (
    r"y|yes|yeah|yep|yup|sure|ok(?:ay)?|alright|agreed?|approved|lgtm|fine|please"
    r"|(?:sounds|looks) (?:good|great|right|fine)|makes sense|works for me|that works|good (?:idea|call|plan)"
    r"|(?:let's |lets )?(?:do|go with|go for|try|ship) (?:it|that|this|so)|go ahead|go on|proceed|make it so"
)
_PRAISE = r"perfect|great|good|thanks|thank you"
_ANY_YES = _any(_YES)
_ONLY_YES = re.compile(rf"(?:\W*+(?:{_YES}|{_PRAISE})\b){{1,8}}\W*", re.IGNORECASE)
_CLEAR_YES = _opening(
    r"yes|yeah|yep|sure|agreed|go for it|go ahead|do (?:it|that)|sounds (?:good|great)|good (?:idea|call)",
    r"let's do (?:it|that)",
    r"(?:let's )?(?:go with |do |take )?(?:option \w|the (?:first|second|third|last|former|latter))",
)
_RESERVATION = _any(r"but|instead|however|wait|hold on|not|no(?! problem)|\w+n't|later|first(?! one| option)")
_SECOND_THOUGHT = re.compile(
    r"^\W*(?:but|actually|wait|hold on|no|on second)\b|\b(?:instead(?! of)|never mind|scratch that)\b", re.IGNORECASE
)
_MOVING_ON = re.compile(r"^\W*(?:now|next|anyway|moving on|different|another|unrelated)\b", re.IGNORECASE)
_NO = re.compile(
    r"^\W*(?:(?:hmm+|well|actually|oh|please|ok|thanks|but)\W+){0,3}(?:no(?! problem| worries)|nope|nah"
    r"|do(?:n't| not)(?! forget)"
    r"|let's not|i'd rather not|not (?:that|now|worth)|(?:i|we) (?:don't|do not) (?:want|need|like)|skip (?:it|that)"
    r"|leave it|bad idea|(?:that's |too )(?:overkill|much|heavy))\b",
    re.IGNORECASE,
)
_FILLER = re.compile(
    rf"(?:\W*+(?:{_YES}|{_PRAISE}|hi|hello|hey|thx|cool|nice|bye|continue|test|ping|got it)\b){{0,8}}\W*", re.IGNORECASE
)


def is_question(sentence: str) -> bool:
    end = sentence.rstrip(" \"')")[-3:]
    return "?" in end or "？" in end or "؟" in end or (not end.endswith((".", "!")) and bool(_ASKS.match(sentence)))


def is_speculation(sentence: str) -> bool:
    return is_question(sentence) or bool(WHAT_IF.search(sentence))


def is_what_if(sentence: str) -> bool:
    """Narrower than speculation: it weighs something that is not so, where a question may ask about what is."""
    return bool(WHAT_IF.search(sentence) or (_WEIGHS.match(sentence) and not REQUEST.match(sentence)))


def clauses(sentence: str) -> list[str]:
    """A statement apart from the request that trails it: "We use Postgres, can you write the query?"."""
    trailing = _AFTERTHOUGHT.search(sentence)
    return [sentence[: trailing.start()], sentence[trailing.start() + 1 :].strip()] if trailing else [sentence]


def accepts(opening: str) -> bool:
    """Whether the sentence that opens a prompt says yes to the turn before. "Ok, now fix the tests" does not."""
    if is_speculation(opening):
        return False
    if _ONLY_YES.fullmatch(opening):
        return bool(_ANY_YES.search(opening))
    return bool(_CLEAR_YES.match(opening)) and not _RESERVATION.search(opening)


def takes_back(opening: str, following: str) -> bool:
    """Whether the sentence after a yes withdraws it, or shows that it only closed the subject."""
    moves_on = _MOVING_ON.match(following) or CHORE.match(following) or is_question(following)
    return bool(_SECOND_THOUGHT.search(following) or (moves_on and opening.lower().strip(".!") in ("ok", "okay")))


def is_order(sentence: str) -> bool:
    """Whether it tells its reader what to do, by a word such as "must" or as an imperative."""
    return bool(RULE.search(sentence) or _IMPERATIVE.match(sentence))


def is_remark(sentence: str) -> bool:
    """Whether it only describes, as "The login page is slow" does, and wishes nothing."""
    is_wish = any(cue.search(sentence) for cue in (LASTING, _WISH, RULE, EVERYWHERE))
    return bool(_ENGLISH_REMARK.match(sentence)) and not is_wish


def declines(opening: str) -> bool:
    return bool(_NO.match(opening))


def is_filler(prompt: str) -> bool:
    return len(prompt) < 80 and bool(_FILLER.fullmatch(prompt))
