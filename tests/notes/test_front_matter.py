import contextlib
import time

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from pi_lore.core.records.base import scope_owner
from pi_lore.core.records.note import Note
from pi_lore.memory.notes.front_matter import BrokenFileError, Document, parse_document, render_document
from pi_lore.memory.notes.note_file import note_document, read_note, tidy_list

from tests.support.facts import learn, say

PATH = "projects/acme/shop/deploy.md"
TRICKY = st.sampled_from(
    ["---", "...", "no", "3.10", "null", "a: b", "#x", "*x", "'", '"', "\n---\n", "\x85", "\u2028"]
)
TEXT = st.lists(TRICKY | st.text(max_size=8), max_size=4).map("".join)
SAVERS = [
    lambda text: text.encode(),
    lambda text: text.encode("utf-8-sig"),
    lambda text: text.encode("utf-16"),
    lambda text: text.replace("\n", "\r\n").encode(),
    lambda text: ("\n\n" + text + "\n\n").encode(),
]


def read(content):
    return read_note(PATH, parse_document(content.encode() if isinstance(content, str) else content), 7.0)


@seed(1)
@settings(max_examples=150, deadline=None, database=None)
@given(TEXT, st.lists(TEXT, max_size=3), TEXT, st.sampled_from(["", "a", "007/no"]), st.sampled_from(SAVERS))
def test_a_note_survives_any_editor(body, tags, unknown, scope, save):
    note = Note(
        id="0b0e3c9e-51d5-4b6c-9a56-5f0d3a1c2b7e",
        owner=scope_owner(scope),
        at=1700000000.25,
        created_at=1600000000,
        name="1.10",
        scope=scope,
        text=body.replace("\r", "").strip(),
        tags=tidy_list(tags),
    )
    document = parse_document(save(render_document(note_document(note, Document({"mine": unknown}, ""))).decode()))
    properties = (f"mine: {unknown.strip()}",) if unknown.strip() else ()
    assert read_note(PATH, document, 0) == note.model_copy(update={"properties": properties})
    assert document.fields["mine"] == unknown


@seed(2)
@settings(max_examples=300, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["id", "name", "tags", "scope", "updated_at", "importance", "? [a]", "<<", "x"]),
            TEXT | st.sampled_from(["[a, {b: c}]", "{type: 1}", "!!binary x", "!!int y", "2026-13-01", ".nan", "!x y"]),
        ),
        max_size=4,
    )
)
def test_any_front_matter_is_read_or_refused_by_name(fields):
    with contextlib.suppress(BrokenFileError):
        note = read("---\n" + "".join(f"{key}: {value}\n" for key, value in fields) + "---\nbody")
        assert note.text.endswith("body")
        assert 0 <= note.importance <= 1


@pytest.mark.parametrize(
    ("line", "field", "expected"),
    [
        ("tags: api, blue green", "tags", ("api", "blue green")),
        ("tags: api deploy", "tags", ("api", "deploy")),
        ("tags: #api #deploy", "tags", ("api", "deploy")),
        ("Tags: [no, 3.10, API]", "tags", ("no", "3.10", "API")),
        ("tags:\n\t- api", "tags", ("api",)),
        ("tags:", "tags", ()),
        ("scope: {type: Root}", "scope", ""),
        ("scope: {type: Global}", "scope", ""),
        ("scope:\n  type: Project\n  name: old", "scope", "old"),
        ("scope: org/team", "scope", "org/team"),
        ("name: other", "name", "other"),
        ("title: Deploying", "scope", "acme/shop"),
        ("updated_at: 2026-01-01T01:00:00.123456789+01:00", "at", 1767225600.123456),
        ("updated_at: 2026-01-01", "at", 1767225600),
        ("importance: 0,8", "importance", 0.8),
    ],
)
def test_fields_as_people_type_them(line, field, expected):
    assert getattr(read(f"---\n{line}\n---\nbody"), field) == expected


def test_a_file_without_front_matter_is_all_text():
    note = read("---\nA rule above, and below.\n---\nMore.")
    assert (note.scope, note.name, note.at) == ("acme/shop", "deploy", 7)
    assert note.text == "---\nA rule above, and below.\n---\nMore."


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("---\nname: a\nbody", "never ends"),
        ("---\nname: a\ntags: [x\n---\n", "line"),
        ("---\nscope: ../../etc\n---\n", "not a scope"),
        ("---\nupdated_at: 01/02/2026\n---\n", "01/02/2026"),
        ("---\na: &a [1]\nb: [*a, *a]\n---\n", "alias"),
        ("---\na: " + "[" * 5000 + "\n---\n", "nest"),
        ("café au lait".encode("cp1252"), "UTF-8"),
    ],
    ids=range(7),
)
def test_a_broken_file_names_its_cause(content, cause):
    with pytest.raises(BrokenFileError, match=cause):
        read(content)


def test_status_says_when_a_repository_has_no_notes_where_they_are_read(lore, tmp_path):
    vault = tmp_path / "vault"
    vault.mkdir()
    (vault / "Vendor.md").write_text("Egret Supplies")
    lore.configure(f'[notes]\nrepository = "{vault.as_posix()}"\n')
    assert "Only Markdown files under global/" in lore.run("status").render()
    lore.run("remember", text="Deploys go out on Tuesdays.")
    assert "No notes were found" not in lore.run("status").render()


def test_a_note_is_found_and_shown_by_its_front_matter(lore, notes):
    files = {
        "train": "description: The heron cutoff is each Thursday\ntype: work\npassword: Hv7quartzM2x\n---\nSee Jo.",
        "Vendor": "Title: Egret Supplies\naliases: [Stork, no]\npublish: true\ncontact: {city: Utrecht}\n---\n",
    }
    for name, text in files.items():
        (notes.root / "global" / f"{name}.md").write_text(f"---\n{text}")
    notes.refresh()

    def found(query):
        return [hit.id for hit in lore.run("recall", query=query).results if "lexical" in hit.matched]

    train, vendor = (notes.find("", name) for name in files)
    assert found("heron cutoff") == [train.id]
    assert found("Egret") == found("Stork") == found("Utrecht") == [vendor.id]
    assert found("aliases") == found("Hv7quartzM2x") == []
    assert train.properties == ("type: work", "password: [secret]")
    assert vendor.properties == ("aliases: Stork", "aliases: no", "city: Utrecht")
    assert "Egret Supplies" in lore.run("recall", query="Stork").render()
    assert "each Thursday" in lore.run("context", prompt="When is the heron cutoff?").block


HOST = "db-7731.kestrel.internal"


def saved(notes, text):
    (notes.root / "global" / "billing.md").write_text(f"---\n{text}")
    notes.refresh()
    return notes.find("", "billing")


@pytest.mark.parametrize(
    "text", [f"description: The billing database is at {HOST}\n---\n", f"host: {HOST}\n---\nAsk Jo about billing."]
)
@pytest.mark.parametrize("erase", [False, True])
def test_a_value_that_is_only_in_front_matter_goes_with_its_note(lore, notes, text, erase):
    turn = say(lore, f"The billing database is at {HOST}. The api port is 3000.", at=time.time() - 60)
    port = learn(lore, turn, "api", "port", "3000", quote="The api port is 3000.").fact
    note = saved(notes, text)
    assert HOST in lore.run("recall", query="billing database").render()
    lore.run("forget", id=note.id, erase=erase, yes=True)
    assert HOST not in lore.run("recall", query="billing database").render()
    assert lore.store.journal.get(port.id)


def test_a_correction_does_not_outdate_the_front_matter_that_it_keeps(lore, notes):
    turn = say(lore, f"The billing database is at {HOST}.", at=time.time() - 60)
    note = saved(notes, f"description: The billing database is at {HOST}\n---\nInvoices go out on Mondays.")
    lore.run("correct", id=note.id, text="Invoices go out on Fridays.")
    assert lore.call().memories.show(turn).prompt == turn.prompt


COMMENTED = """---
# Checked with Zoë in März
Tags: [ops, "#not a comment"]  # the on-call filter
cues:
  files:
    - deploy.sh  # only this one
steps: | # in order
  one # and
  # two
url: https://example.com/#top
# Last of all
---
Deploys go out on Tuesdays.
"""


def test_an_edit_keeps_comments_at_their_keys(lore, notes):
    file = notes.root / "global" / "deploy.md"
    file.write_text(COMMENTED, encoding="utf-8")
    for day in ("Mondays", "Fridays"):
        lore.run("note-edit", name="deploy", scope="global", content=f"Deploys go out on {day}.")
    text = file.read_text(encoding="utf-8")
    assert "\n# Checked with Zoë in März\n# the on-call filter\ntags:\n" in text
    assert "\n# only this one\ncues:\n" in text and "\n# in order\nsteps: " in text
    assert text.endswith("/#top\n# Last of all\n---\n\nDeploys go out on Fridays.\n")
    assert text.count("\n#") == 5
    assert parse_document(text.encode()).get("steps") == "one # and\n# two\n"
