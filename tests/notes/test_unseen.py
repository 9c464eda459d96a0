import re
import uuid
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pi_lore.app.dispatch import dispatch
from pi_lore.core.errors import BadInputError
from pi_lore.core.text.redact import redact
from pi_lore.memory.notes.front_matter import parse_document
from pi_lore.memory.notes.hidden_spans import with_unseen
from pi_lore.memory.notes.note_file import read_note
from pi_lore.memory.notes.service import Notes
from pi_lore.memory.secrets import Secrets

BODY = "A_PASSWORD=Wint3r01\nB_PASSWORD=Summ3r02\nCall <private>Dana</private> first.\nThe end."


@pytest.fixture
def file(lore):
    file = lore.store.part(Notes).root / "global" / "runbook.md"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(BODY, encoding="utf-8")
    return file


def read(lore):
    return lore.run("note-read", name="runbook", scope="global").content


def edit(lore, content):
    return lore.run("note-edit", name="runbook", scope="global", content=content)


@pytest.mark.parametrize("way", ["note-edit", "remember", "correct"])
def test_reading_adding_a_line_and_saving_loses_nothing(lore, file, way):
    note = lore.run("note-read", name="runbook", scope="global")
    assert "Dana" not in note.content and "Wint3r01" not in note.content
    text = f"{note.content}\nOne more step."
    place = {"name": "runbook", "scope": "global"}
    arguments = {"note-edit": place | {"content": text}, "remember": place | {"text": text}}
    lore.run(way, **arguments.get(way, {"id": note.id, "text": text}))
    assert file.read_text().endswith(f"{BODY}\nOne more step.\n")
    lore.run("undo")
    assert file.read_text().endswith(f"{BODY}\n")


def test_values_move_with_their_lines(lore, file):
    edit(lore, "\n".join(reversed(read(lore).splitlines())))
    assert file.read_text().splitlines()[-4:] == BODY.splitlines()[::-1]


def test_an_edit_that_drops_a_masked_value_is_refused(lore, file):
    with pytest.raises(BadInputError, match="not shown"):
        edit(lore, read(lore).partition("\n")[2])
    assert file.read_text() == BODY


def test_a_value_that_only_the_reader_masks_is_kept(lore):
    lore.run("remember", text="Log in with Wint3r01.", name="runbook", scope="global")
    lore.store.part(Secrets).learn("global", ["Wint3r01"])
    assert read(lore) == "Log in with [secret]."
    edit(lore, "Always log in with [secret], as root.")
    assert "Always log in with Wint3r01, as root." in (lore.store.part(Notes).root / "global/runbook.md").read_text()


@pytest.mark.parametrize(
    ("stored", "shown", "edited", "saved"),
    [
        ("Host is db7. Be quick.", "[forgotten] Be quick.", "[forgotten] Be slow.", "Host is db7. Be slow."),
        ("Port 3000. Go.", "Port 3000. [outdated, now 4] Go.", "Port 3000. [outdated, now 4] Run.", "Port 3000. Run."),
        ("Port 3000.", "Port 3000. [outdated]", "Port 4000.", "Port 4000."),
        ("a\na<private>b</private>", "a\na", "a\na\nc", "a\na<private>b</private>\nc"),
        ("a <private>b", "a ", "a \nc", "a <private>b</private>\nc"),
        ("a\n<private>b</private>\nc", "a\n\nc", "new", "new<private>b</private>"),
    ],
)
def test_redactions_marks_and_private_parts(stored, shown, edited, saved):
    assert with_unseen(stored, shown, edited) == (saved, [])


pieces = st.sampled_from(["a", " ", "\n", "b c", " DB_PW=Wint3r01 ", "<private>Dana</private>", "\n\n"])


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(pieces), st.integers(0, 80), st.integers(0, 20), st.sampled_from(["", "x", "\nnew line\n"]))
def test_no_edit_loses_or_reveals_anything_unsaid(parts, at, length, insertion):
    stored = "".join(parts)
    shown = redact(stored)
    assert with_unseen(stored, shown, shown) == (stored, [])
    saved, dropped = with_unseen(stored, shown, shown[:at] + insertion + shown[at + length :])
    assert saved.count("<private>Dana</private>") == stored.count("Dana")
    assert dropped or saved.count("Wint3r01") == stored.count("Wint3r01")


def test_remember_says_what_it_masked(lore):
    said = lore.run("remember", text="Staging has DB_PW=Wint3r01 <private>ask Dana</private>").message
    assert said.endswith("Masked 1 secret: Staging has DB_PW=[secret]. Left out 1 private part.")
    assert "Masked 1 secret: Try [secret]." in lore.run("remember", text="Try Wint3r01 first").message
    assert "Masked" not in lore.run("remember", text="CI uses CACHE_KEY=node-modules-v20-linux").message


HEADER = "---\n# Ask Jo\ntitle: Runbook\naliases: [Stork]\n---\n"


@pytest.mark.parametrize("name", ["runbook", "moved"])
def test_undoing_a_forget_brings_back_all_that_the_file_had(lore, file, name):
    file.write_text(HEADER.replace("title", f"name: {name}\ntitle") + BODY)
    lore.run("note-forget", name=name, scope="global")
    lore.run("undo")
    text = file.with_stem(name).read_text()
    assert text.endswith(f"title: Runbook\naliases:\n- Stork\n---\n\n{BODY}\n") and "# Ask Jo\n" in text


def test_an_export_has_no_typed_secret_or_forgotten_value_and_its_import_loses_none(lore, file):
    host = "db-7731.kestrel.internal"
    header = f"# was DB_PW=Autumn03x\nlogin: {{password: Hv7quartzM2x, host: {host}, port: 22}}\ntitle: Runbook"
    file.write_text(f"---\n{header}\n---\n{BODY}\nAsk {host} for more.")
    gone = lore.run("remember", text=f"The billing database is at {host}.", scope="global").id
    lore.run("forget", id=gone)
    typed, folder = file.read_text(), Path(lore.run("export").folder)
    copy = folder / "notes" / "global" / "runbook.md"
    exported = copy.read_text()
    assert not [text for text in ("Wint3r01", "Dana", "Autumn03x", "Hv7quartzM2x", host) if text in exported]
    assert all(text in exported for text in ("port: 22", "description: Runbook\n", "The end."))

    assert (lore.run("import", paths=[str(folder)]).added, file.read_text()) == (0, typed)
    copy.write_text(re.sub("updated_at: .*", "updated_at: 2999-01-01", exported).replace("The end.", "The last."))
    assert lore.run("import", paths=[str(folder)]).added == 1
    assert BODY.replace("The end.", "The last.") in file.read_text()
    others = (
        f"# was DB_PW=Autumn03x\nlogin:\n  password: Hv7quartzM2x\n  host: {host}\n  port: 22\ntitle: Runbook\n---\n"
    )
    assert f"author: user\n{others}" in file.read_text()


@pytest.mark.parametrize("id_lines", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_undo_brings_back_the_file_of_that_note_and_not_a_later_one_of_its_name(lore, file, id_lines):
    ids = []
    for password, has_id in zip(("Wint3r01", "Summ3r02"), id_lines, strict=True):
        file.write_text(f"---\nid: {uuid.uuid4()}\n---\n" * has_id + f"DB_PW={password}")
        ids.append(lore.run("note-forget", name="runbook", scope="global").id)
    for note_id in ids:
        lore.run("undo", id=note_id)
    assert file.read_text().endswith("DB_PW=Wint3r01\n")
    assert file.with_stem("runbook-2").read_text().endswith("DB_PW=Summ3r02\n")


HOST = "db-7731.kestrel.internal"
HIDDEN = ("Wint3r01", "Hv7quartzM2x", "Summ3r02x", "Dana", "Erin", "Finn", "Gail", "Hank", "Ivy", HOST)
FRONT_MATTER = f"""---
why: since DB_PW=Wint3r01 <private>Dana said</private>
source: https://bob:Hv7quartzM2x@wiki.example/x <private>Erin</private> at {HOST}
tags: ops <private>Finn Gail</private> {HOST}
links: [<private>Ivy</private>]
cues: {{commands: [mysql -u root -pSumm3r02x], topics: [<private>Hank</private>]}}
---
"""


def forget_host(lore):
    lore.run("forget", id=lore.run("remember", text=f"The billing database is at {HOST}.", scope="global").id)


def as_typed(file):
    note = read_note("global/runbook.md", parse_document(file.read_bytes()), 0)
    return note.why, note.source, note.tags, note.links, note.cues


@pytest.mark.parametrize("way", ["note-forget", "note-edit", "remember"])
def test_a_change_and_its_undo_keep_what_is_hidden_in_the_front_matter(lore, file, way):
    file.write_text(f"{FRONT_MATTER}Body.")
    forget_host(lore)
    typed, place = as_typed(file), {"name": "runbook", "scope": "global"}
    tags = lore.run("note-read", **place).tags
    arguments = {"note-edit": {"content": "Two."}, "remember": {"text": "Two.", "tags": tags}}
    note_id = lore.run(way, **place, **arguments.get(way, {})).id
    if way != "note-forget":
        assert as_typed(file) == typed
    lore.run("undo", id=note_id)
    assert (as_typed(file), file.read_text()[-6:]) == (typed, "Body.\n")


def test_an_edit_of_tags_keeps_the_hidden_ones_or_is_refused(lore, file):
    file.write_text(f"{FRONT_MATTER}Body.")
    forget_host(lore)
    with pytest.raises(BadInputError, match="not shown"):
        lore.run("note-edit", name="runbook", scope="global", tags=["db"])
    lore.run("note-edit", name="runbook", scope="global", tags=["[forgotten]", "db"])
    assert as_typed(file)[2] == ("db", "<private>Finn", "Gail</private>", HOST)


def test_no_field_shows_private_or_forgotten_text(lore, file):
    file.write_text(f"{FRONT_MATTER}Body.")
    note = lore.run("note-read", name="runbook", scope="global")
    assert note.tags == ["ops", HOST]
    stored = lore.store.journal.get(note.id).model_dump_json()
    assert [text for text in HIDDEN if text in stored] == [HOST]
    forget_host(lore)
    assert HOST not in lore.read(note.id).model_dump_json()
    assert lore.run("note-read", {"surface": "mcp"}, name="runbook", scope="global").tags == ["ops", "[forgotten]"]


def exported(lore):
    return Path(lore.run("export").folder, "notes", "global", "runbook.md").read_text()


TOKEN = "ghp_" + "R8x2kQ9mZ4vL7nB1cT6yH3jW5sD0fG8aE2uP"


@pytest.mark.parametrize(
    ("header", "shown"),
    [
        (f"hosts: {{{HOST}: primary}}", "[forgotten]: primary"),
        (f"hosts: {{{HOST}: true}}", "Body."),
        (f"keys: {{{TOKEN}: ci}}", "[secret]: ci"),
        ("password: {prod: Hv7quartzM2x}", "password: [secret]"),
        ("x: 1\n# <private>\n# Gail\n# </private>\ny: 2", "y: 2"),
        ("tags: ops <private> Finn </private> db <private> Gail </private>", "- ops\n- db\n"),
        ("people: [Jo, <private>Dana, Erin</private>]", "people: Jo"),
        ("name: runbook <private>Dana</private>", "name: runbook\n"),
        (FRONT_MATTER.strip("-\n"), "why: 'since DB_PW=[secret] '"),
    ],
)
def test_an_export_has_only_what_is_shown_of_front_matter_that_hides_anything(lore, file, header, shown):
    file.write_text(f"---\n{header}\n---\nBody.")
    forget_host(lore)
    text = exported(lore)
    assert [hidden for hidden in (*HIDDEN, TOKEN) if hidden in text] == []
    assert shown in text


@pytest.mark.parametrize(
    "header",
    [
        "# <private>\nclient: Dana\n# </private>",
        "client: Jo <private>\nboss: Dana</private>",
        "people:\n- Jo  # <private>\n- Dana\n# </private>",
    ],
)
def test_a_private_part_that_runs_over_other_keys_is_named_and_not_read(lore, file, header):
    file.write_text(f"---\n{header}\n---\nBody.")
    assert lore.run("export").notes == 0
    assert "inside each value" in lore.store.journal.notes.problems()["global/runbook.md"]
    file.write_text("---\npeople:\n- Jo <private>\n- Dana</private>\n---\nBody.")
    assert lore.read(lore.run("note-read", name="runbook", scope="global").id).properties == ("people: Jo",)


def test_an_edit_keeps_every_private_tag_of_a_list(lore, file):
    tags = "ops <private> Finn </private> db <private> Gail </private>"
    file.write_text(f"---\ntags: {tags}\n---\nBody.")
    edit(lore, "Two.")
    assert as_typed(file)[2] == tuple(tags.split())
    assert lore.run("note-read", name="runbook", scope="global").tags == ["ops", "db"]


def test_an_export_copies_front_matter_that_hides_nothing(lore, file):
    file.write_text(HEADER + BODY)
    forget_host(lore)
    assert "# Ask Jo\ntitle: Runbook\naliases:\n- Stork\n---\n" in exported(lore)


def test_an_export_names_the_files_that_it_leaves_out(lore, file):
    file.write_text("---\ntitle: [\n---\nPrecious.")
    call, said = lore.call(), []
    call.emit = said.append
    assert dispatch(call, "export", {}).notes == 0
    assert [line["notice"]["text"] for line in said if "notice" in line] == [
        f"Left out of the export: {file} {lore.store.journal.notes.problems()['global/runbook.md']}"
    ]


FOREIGN = "---\nid: 2024-zettel\nname: Run book\nauthor: Jane Roe\nsource: [wiki, chat]\n---\nThe walrus has the keys."


def test_an_edit_keeps_another_programs_id_and_a_persons_name(lore, file):
    file.write_text(FOREIGN)
    place = {"name": "Run-book", "scope": "global"}
    note_id = lore.run("note-read", **place).id
    lore.run("note-edit", {"surface": "mcp"}, content="Two.", **place)
    lore.run("note-move", name="Run-book", from_scope="global", to_scope="acme")
    moved = parse_document((file.parents[1] / "projects/acme/Run-book.md").read_bytes()).fields
    assert parse_document(FOREIGN.encode()).fields.items() <= moved.items()
    assert (lore.read(note_id).scope, lore.read(note_id).author) == ("acme", "agent")


@pytest.mark.parametrize("is_edited", [False, True])
def test_an_erase_finds_the_copies_of_a_note_with_another_programs_id(lore, file, is_edited):
    file.write_text(FOREIGN)
    place = {"name": "Run-book", "scope": "global"}
    note_id = lore.run("note-read", **place).id
    if is_edited:
        lore.run("note-edit", tags=["ops"], **place)
    copy = Path(lore.run("backup").path, "notes", "global", "runbook.md")
    repository = lore.store.part(Notes).repository
    assert copy.exists() and "walrus" in repository.text("log", "-p")
    lore.run("forget", id=note_id, erase=True, yes=True)
    assert not copy.exists() and "walrus" not in repository.text("log", "-p")


@pytest.mark.parametrize("value", [HOST, HOST.upper(), "10.4.7.21", "billing.acme.com", "jo@acme.com", "kestrel-07"])
def test_an_automatic_name_leaves_out_a_rare_value(lore, value):
    note = lore.read(lore.run("remember", text=f"Reach {value}, on port 5432, by VPN").id)
    assert (note.name, value in note.text) == ("reach-on-port-5432-by-vpn", True)
