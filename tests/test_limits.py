"""The limits of docs/limits.md: what is just inside works, and what is past one is refused in words."""

import re
import subprocess
from pathlib import Path

import pytest
from pi_lore.app.daemon.wire import last_line
from pi_lore.core import limits
from pi_lore.core.errors import BadInputError
from pi_lore.core.manifest import read_manifest
from pi_lore.memory.notes.front_matter import MAX_FRONT_MATTER_CHARS
from pi_lore.memory.notes.note_file import MAX_FILE_BYTES
from pi_lore.memory.notes.service import Notes

from tests.support.cli import COMMAND


def test_the_page_states_every_limit():
    page = (Path(__file__).parents[1] / "docs" / "limits.md").read_text(encoding="utf-8")
    stated = {
        int(number.replace(",", "")) * (2**20 if unit else 1) for number, unit in re.findall(r"(\d[\d,]*)( MiB)?", page)
    }
    coded = {value for name, value in vars(limits).items() if name.startswith("MAX_")}
    assert coded | {MAX_FRONT_MATTER_CHARS, MAX_FILE_BYTES} <= stated


@pytest.mark.parametrize(
    ("operation", "field"), [("remember", "text"), ("context", "prompt"), ("recall", "query"), ("search", "query")]
)
def test_a_million_characters_pass_and_one_more_does_not(lore, operation, field):
    lore.configure('[embedding]\nprovider = "none"')
    text = "the heron " * 100_000
    lore.run(operation, **{field: text})
    with pytest.raises(BadInputError, match="up to 1,000,000 characters"):
        lore.run(operation, **{field: text + "s"})


def test_a_note_file_past_a_limit_is_named_and_the_others_are_read(lore):
    folder = lore.store.part(Notes).repository.root / "global"
    for name, depth in (("deep", 99), ("deeper", 100)):
        (folder / f"{name}.md").write_text(f"---\nextra: {'[' * depth}{']' * depth}\n---\nText")
    (folder / "long.md").write_text("x" * 1_000_001)
    (folder / "large.md").write_text("x" * 5_000_001)
    (folder / "header.md").write_text(f"---\nextra: {'x' * 200_000}\n---\nText")
    lore.store.part(Notes).refresh()
    assert [
        line.partition("global/")[2].partition(". ")[0] for line in lore.store.problems["note files"].split("\n")
    ] == [
        "deeper.md has front matter nested over 100 deep",
        "header.md has over 200,000 characters of front matter",
        "large.md is over 5,000,000 bytes",
        "long.md has over 1,000,000 characters",
    ]
    lore.run("note-edit", name="deep", scope="global", content="Other text")


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"])
def test_a_note_with_an_impossible_time_is_named_and_breaks_no_listing(lore, time):
    lore.run("remember", text="Otters hold hands.")
    (lore.store.paths.notes / "global" / "odd.md").write_text(f"---\nupdated_at:\xa0{time}\n---\nOtters", "utf-8")
    lore.store.part(Notes).refresh()
    assert f"odd.md has `updated_at: {time[:10]}" in lore.store.problems["note files"]
    for zone in ("Asia/Tokyo", "America/New_York"):
        assert "hold hands" in lore.run("list", caller={"timezone": zone}).render()


@pytest.mark.parametrize("time", ["NaN", "Infinity", "1750000000000"])
def test_an_export_with_an_impossible_time_is_refused(lore, time):
    lore.add_episode("the heron", at=1234.5)
    lore.run("export", folder="out")
    episodes = lore.folder / "out" / "episodes.jsonl"
    episodes.write_text(episodes.read_text().replace("1234.5", time))
    with pytest.raises(BadInputError, match=r"Line 1 of .*episodes.jsonl has `at`"):
        lore.run("import", paths=["out"])


def test_piped_text_is_never_cut_to_fit(cli):
    piped = ("x" * (limits.MAX_REQUEST_BYTES // 2 + 1)).encode("utf-16")
    done = subprocess.run([COMMAND, "compress"], cwd=cli.folder, input=piped, capture_output=True)
    assert b"The input is over 67,108,864 bytes" in done.stderr


ODD_VALUES = {
    "string": ["", "a\0b", "~nobody/x", "x" * 5000, "9" * 30, "9999-12-31", "0001-01-01"],
    "integer": [-1, 0, 10**30],
    "number": [-1, 1e308, float("inf"), float("nan")],
}


@pytest.mark.parametrize(
    "name", [name for name, entry in read_manifest().items() if entry["cli"] and name != "dashboard"]
)
def test_an_odd_argument_works_or_is_refused_in_a_few_words(lore, name):
    lore.configure('[embedding]\nprovider = "none"')
    episode = lore.add_episode("the heron")
    parameters = read_manifest()[name]["parameters"]

    def given(parameter, value):
        return {parameter["name"]: [value] if parameter["many"] else value}

    usual = {}
    for needed in (parameter for parameter in parameters if parameter["required"]):
        usual |= given(needed, episode.id if needed["name"] == "id" else next(iter(needed["choices"]), "heron"))
    for parameter in parameters:
        for value in ODD_VALUES.get(parameter["type"], []):
            arguments = usual | given(parameter, value)
            line = last_line(name, lambda arguments=arguments: lore.run(name, **arguments))
            message = line.get("error", {}).get("message", "")
            assert f"{name} failed with" not in message, parameter["name"]
            assert len(message) < 4100
