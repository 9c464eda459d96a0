"""Words, sentences and marks: the same everywhere, and for every script."""

import unicodedata

import pytest
from pi_lore.consolidation.evidence import grounding
from pi_lore.consolidation.learner import Learner
from pi_lore.core.text.decoding import decode_source
from pi_lore.core.text.sentences import sentences, sentences_and_breaks
from pi_lore.core.text.terms import simple_words, terms, tokens
from pi_lore.memory.facts.entities import entity_key, possible_names
from pi_lore.memory.facts.reconcile import claim_keys
from pi_lore.memory.notes.names import checked_name, name_from_text, name_from_title
from pi_lore.memory.projections.index.service import Index
from pi_lore.workspace.code.analysis import term_keys

from tests.support import learning
from tests.support.facts import learn, say, teach
from tests.support.transcripts import Session

DECOMPOSED = unicodedata.normalize("NFD", "Zürich")
MARKED = ["डेटाबेस", "পেমেন্ট", "சேவையகம்", "الخَادِم", "שָׁלוֹם", "ที่นี่", DECOMPOSED]


@pytest.mark.parametrize("word", MARKED)
def test_no_word_is_cut_at_a_mark(word):
    composed = unicodedata.normalize("NFC", word)
    assert tokens(f"({word}).") == [word]
    assert len(simple_words(word)) == len(terms(word)) == len(grounding.content_stems(word)) == 1
    assert checked_name(word) == name_from_title(f"{word}?") == composed
    assert name_from_text(f"{word}, ok") == f"{composed.lower()}-ok"
    assert entity_key(word) in dict(possible_names(f"restart {word} now"))


@pytest.mark.parametrize("read", [terms, simple_words, grounding.content_stems, term_keys])
def test_every_reader_agrees_on_what_is_the_same_word(read):
    for marked, bare in [("الخَادِم", "الخادم"), ("أحمد", "احمد"), ("שָׁלוֹם", "שלום"), (DECOMPOSED, "zurich")]:
        assert read(marked) == read(bare)
    for one, other in [("काम", "कम"), ("ไม้", "ไม่"), ("がき", "かき"), ("C++", "C"), ("C#", "C"), ("C++", "C#")]:
        assert read(one) != read(other)
    assert read("count++") == read("count")


@pytest.mark.parametrize(
    "parts",
    [
        ["Use a pool, e.g. pgbouncer.", "It is 3.", "Then stop."],
        ["1. Lint, test, etc. and push.", "2. Wait, etc.", "Done?"],
        ["सेवा बंद है।", "هل يعمل؟", "完了。", "Yes"],
    ],
)
def test_sentences(parts):
    assert sentences(" ".join(parts)) == sentences("\n".join(parts)) == parts
    assert "".join(sentences_and_breaks(" ".join(parts))) == " ".join(parts)


def test_session_search_shows_the_words_as_they_were_written(lore, project):
    Session(project).turn("تم نَشْر الخَادِم اليوم", "Die Straße is in C++17, not C.").save()
    for query, snippet in [
        ("الخادم", "تم نَشْر «الخَادِم» اليوم"),
        ("strasse", "Die «Straße» is in C++17, not C."),
        ("c++", "Die Straße is in «C++»17, not C."),
        ("C++17", "Die Straße is in «C++17», not C."),
        ("c", "Die Straße is in C++17, not «C»."),
    ]:
        assert [hit.snippet for hit in lore.run("sessions", query=query).results] == [snippet]
    assert lore.run("sessions", query="C#").results == []


def test_a_prompt_in_an_indic_script_finds_only_what_it_is_about(lore):
    server = lore.add_episode("পেমেন্ট সার্ভার ঢাকায় চলে", "OK")
    lore.add_episode("লগইন বোতাম নীল করো", "OK")
    lore.store.part(Index).drain()
    assert not lore.run("context", prompt="বৃষ্টি নিয়ে একটি কবিতা লেখো").block
    assert [hit.id for hit in lore.run("recall", query="সার্ভার").results] == [server.id]


@pytest.mark.parametrize(("value", "repeated"), [("الخادم", "الخَادِم"), ("الخَادِم", "الخادم"), ("Zürich", DECOMPOSED)])
def test_a_forgotten_value_is_redacted_whatever_its_marks(lore, value, repeated):
    fact = teach(lore, "billing api", "host", value, at=1_700_000_000).fact
    turn = lore.add_episode("Where is it?", f"The billing api host is {repeated}. Done.", at=1_700_000_100)
    lore.run("forget", id=fact.id)
    assert lore.read(turn.id).reply == "[forgotten] Done."
    assert turn.id in [memory.id for memory in lore.store.journal.holding([value])]  # what an erase looks through


def test_the_hashes_of_a_forgotten_claim_are_those_of_the_first_release(lore):
    fact = teach(lore, "الخَادِم", "डेटाबेस", f"{DECOMPOSED} C++").fact
    assert claim_keys(fact) == ["0745b1dcb38961b0634cfde6c6d9f95a", "c23c13c20731585c3659be5435762869"]


def test_a_statement_takes_the_slot_that_the_first_release_stored(lore):
    lore.configure("[learning]\nenabled = false\n")
    said = "Always pin dependencies."
    old = learn(
        lore, say(lore, said, at=1_700_000_000), "user", "dependenci pin", said, text=said, category="preference"
    )
    learning.turn(lore, "Always pin all dependencies.")
    project = lore.call().project
    Learner(lore.store, project).with_rules(lore.store.journal.queue.tickets(project.id))
    assert [fact.attribute for fact in learning.facts(lore) if fact.status == "current"] == [old.fact.attribute]


def test_a_coloured_log_is_text_and_a_file_with_a_nul_is_not():
    assert decode_source("\x1b[31mé\x1b[0m\x08\r\n".encode()) == "\x1b[31mé\x1b[0m\x08\n"
    assert decode_source(b"\x7fELF\x02\x01\x01" + bytes(9)) is None
