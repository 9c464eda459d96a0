"""From a model's proposal to a claim, or to the reason why it is none."""

from ...core.records.base import GLOBAL
from ...core.records.fact import Claim, Evidence, FactKind
from ...core.text import one_line
from ..answer import Proposal, Refusal
from . import wording
from .assent import Exchange, find_exchange
from .grounding import share, supports, terms
from .phrasing import has_other_number, stored_text
from .reading import Reading, UnsupportedError
from .speakers import cite, has_failed, weigh_other, weigh_user
from .stance import contradicts, denies, stance_of
from .subjects import is_about_another, may_end
from .voices import Passage, find_quote, own_sentences, plain

_MAX_ENTITIES = 8
_LONGEST_ENTITY = 80
_WEAK_CONFIDENCE = 0.7


def check(proposal: Proposal, reading: Reading) -> Claim | Refusal:
    try:
        return _claim(proposal, reading)
    except UnsupportedError as error:
        return Refusal(one_line(proposal.text, 200), str(error))


def _claim(proposal: Proposal, reading: Reading) -> Claim:
    passage = _locate(proposal, reading)
    if passage.voice == "foreign":
        raise UnsupportedError("pasted, attached or fetched text is not the user's words")
    if wording.WORKING_TREE.search(proposal.text) and not wording.LASTING.search(passage.sentence):
        raise UnsupportedError("the state of the working tree")
    wanted = terms(proposal.value) or terms(proposal.text)
    if exchange := find_exchange(passage, proposal.proposal, wanted, reading):
        return _agreed(proposal, exchange, wanted, reading)
    if passage.episode.id not in reading.new_ids:
        raise UnsupportedError("it rests on a turn that was only context")
    is_stated = supports(passage.sentence, wanted) and not has_other_number(proposal.value, passage.sentence)
    if not is_stated and not _states_outcome(proposal, passage):
        proposal = _in_own_words(proposal, passage)
        wanted = terms(proposal.value)
    if not proposal.rejected and not passage.tool and contradicts(proposal.text, passage.sentence, wanted):
        raise UnsupportedError("the quote says the opposite")
    if proposal.rejected and passage.sentence.isascii() and not stance_of(passage.sentence).is_against(wanted):
        raise UnsupportedError("the user did not turn it down")
    weigh = weigh_user if passage.voice == "user" else weigh_other
    kind, evidence = weigh(proposal, passage, wanted, reading)
    proposal = proposal.model_copy(update={"text": stored_text(proposal, passage, kind, reading)})
    return _build(_with_its_sign(proposal, passage), passage, kind, evidence, reading)


def _with_its_sign(proposal: Proposal, passage: Passage) -> Proposal:
    """Models give "Redis" as the value of "we no longer use Redis", which would confirm the fact that it ends."""
    value = proposal.value
    if proposal.rejected or passage.tool or stance_of(value).negated or not denies(passage.sentence, terms(value)):
        return proposal
    return proposal.model_copy(update={"value": f"not {value}", "additive": True})


def _locate(proposal: Proposal, reading: Reading) -> Passage:
    """Models miscount, so every turn is searched: the one named first, and the user's words before an echo of them."""
    named = [turn for number, turn in enumerate(reading.turns, 1) if number == proposal.turn]
    found = [passage for turn in (*named, *reversed(reading.turns)) if (passage := find_quote(proposal.quote, turn))]
    if not found:
        raise UnsupportedError("the quote is not in the conversation")
    if named and found[0].episode.id == named[0].id:
        return found[0]
    return min(found, key=lambda passage: (passage.episode.id not in reading.new_ids, passage.voice != "user"))


def _agreed(proposal: Proposal, exchange: Exchange, wanted: set[str], reading: Reading) -> Claim:
    """Assent makes a decision for this project, and never a standing rule: the words are still the assistant's."""
    if exchange.answer.episode.id not in reading.new_ids:
        raise UnsupportedError("it rests on a turn that was only context")
    if proposal.rejected and exchange.accepted:
        raise UnsupportedError("the user did not turn it down")
    if wording.CHORE.match(_without_offer(exchange.proposal.sentence)):
        raise UnsupportedError("an instruction for one task")
    offer, outcome = exchange.proposal.sentence, exchange.answer.episode.outcome
    text = stored_text(proposal, exchange.proposal, "decision", reading)
    if exchange.accepted:
        if wording.ONE_TASK.search(exchange.answer.sentence):
            raise UnsupportedError("an instruction for one task")
        if outcome != "finished" and wording.DONE.search(proposal.text):
            raise UnsupportedError(f"the work was {outcome}, not finished")
        if contradicts(proposal.text, offer, wanted):
            raise UnsupportedError("the quote says the opposite")
        if outcome != "finished" or text == one_line(offer, 400):
            text = f"The user accepted this proposal: {one_line(offer, 300)}"
        proposal = _with_its_sign(proposal, exchange.proposal)
    elif text == one_line(offer, 400) or not stance_of(text).is_against(wanted):
        text = f"The user rejected this proposal: {one_line(offer, 300)}"
    settled = {"text": text, "rejected": not exchange.accepted, "scope": "project"}
    evidence = [cite(exchange.answer), cite(exchange.proposal)]
    return _build(proposal.model_copy(update=settled), exchange.answer, "decision", evidence, reading)


def _in_own_words(proposal: Proposal, passage: Passage) -> Proposal:
    """A standing wish whose value the model put in other words is kept as the user put it."""
    is_wish = passage.voice == "user" and proposal.kind == "preference" and wording.LASTING.search(passage.sentence)
    if not is_wish or not share(terms(proposal.text), terms(passage.sentence)):
        raise UnsupportedError("the quote does not say that")
    said = one_line(passage.sentence, 400)
    return proposal.model_copy(update={"text": said, "value": said, "replaces": []})


def _without_offer(sentence: str) -> str:
    offer = wording.OFFER.match(sentence)
    return sentence[offer.end() :] if offer else ""


def _states_outcome(proposal: Proposal, passage: Passage) -> bool:
    """A test runner says "ok" or "FAILED" where the fact says "passes" or "failing"."""
    if proposal.kind != "project_state" or not passage.tool:
        return False
    if has_failed(passage.tool):
        return bool(wording.FAILURE.search(proposal.value))
    says_so = wording.SUCCESS.search(passage.sentence) or wording.GOOD_RUN.search(passage.sentence)
    return bool(says_so and wording.SUCCESS.search(proposal.value)) and not wording.FAILURE.search(passage.sentence)


def _build(proposal: Proposal, passage: Passage, kind: FactKind, evidence: list[Evidence], reading: Reading) -> Claim:
    from_user = passage.voice == "user"
    said = [sentence for sentence in own_sentences(passage.episode) if not wording.is_what_if(plain(sentence))]
    named = terms("\n".join([proposal.text, proposal.value, passage.episode.reply, *passage.episode.files, *said]))
    entities = [name for name in proposal.entities if len(name) <= _LONGEST_ENTITY and share(terms(name), named) > 0]
    outdated = [reading.known[number - 1] for number in proposal.replaces if 0 < number <= len(reading.known)]
    weak = passage.voice in ("assistant", "summary")
    claim = Claim(
        owner=GLOBAL if from_user and _is_global(proposal, passage.sentence, kind) else passage.episode.owner,
        category=kind,
        text=proposal.text,
        subject=one_line(proposal.subject),
        attribute=one_line(proposal.attribute),
        value=one_line(proposal.value, 200),
        entities=tuple(dict.fromkeys(one_line(name) for name in entities))[:_MAX_ENTITIES],
        rejected=proposal.rejected,
        additive=proposal.additive,
        confidence=min(proposal.confidence, _WEAK_CONFIDENCE) if weak else proposal.confidence,
        evidence=tuple(evidence),
    )
    quoted = " ".join([passage.sentence, *(item.quote for item in evidence[1:] if item.speaker == "assistant")])
    if is_about_another(claim, quoted, reading.known):
        raise UnsupportedError("the quote is about another subject")
    ended = (fact.id for fact in outdated if not claim.rejected and may_end(claim, fact, quoted, reading.known))
    return claim.model_copy(update={"replaces": tuple(ended)})


def _is_global(proposal: Proposal, sentence: str, kind: FactKind) -> bool:
    """A wrong global fact reaches every project, so doubt keeps it in this one."""
    if proposal.scope != "global":
        return False
    return bool(wording.EVERYWHERE.search(sentence)) or (
        kind == "preference" and not wording.ONLY_HERE.search(sentence)
    )
