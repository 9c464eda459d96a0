"""Memory text has one way out of the store, and no operation gets around it."""

import re
import time
from pathlib import Path

import pytest
from pi_lore.app.dispatch import dispatch
from pi_lore.app.table import operations
from pi_lore.core.errors import BadInputError, LoreError
from pi_lore.core.records.episode import ToolUse
from pi_lore.memory.forgetting.prune import prune_memories
from pi_lore.memory.marks import Marks
from pi_lore.memory.projections.index.service import Index

from tests.support import learning
from tests.support.facts import learn, say
from tests.support.lore import has_number
from tests.support.transcripts import Session

ROOT = Path(__file__).parents[1]
LOCAL_MODEL, HOSTED_MODEL = learning.model("ollama/qwen", "http://127.0.0.1:11434/v1"), learning.model("acme/big")
LOCAL, HOSTED = ({"surface": "tool", "model": model} for model in (LOCAL_MODEL, HOSTED_MODEL))
MADE_LOCALLY = {"provider": "ollama", "model": "qwen"}
SALARY = "The payroll export lists a salary of 182000."

_RAW_READ = re.compile(
    r"journal\.(get|get_many|latest|history|last_version|holding|last_versions|episodes\.(after|between|of_session|latest_prompts)"
    r"|tombstones\.erased_with_text)\(|memory_from_json|(?<!:)Fact(Table|Draft)\b"
)
# They write records, or work out something about them. None puts their text in a reply or a prompt.
MAY_READ_RECORDS = (
    *("core/records/", "memory/journal/", "memory/reader.py", "memory/handoff.py", "memory/facts/"),
    *("memory/forgetting/", "memory/projections/"),
    *(f"memory/transcripts/{name}.py" for name in ("filing", "merge", "repair")),
    *(f"memory/notes/{name}.py" for name in ("service", "sharing", "recovery", "verdicts")),
    *(f"memory/control/{name}.py" for name in ("changes", "conflicts", "correct", "forget", "items", "undo")),
    *("memory/portable/load.py", "app/handlers/reset.py"),
    *("app/project_moves.py", "memory/redating.py", "memory/embedding/service.py"),
    *("hooks/capture.py", "consolidation/commit.py", "consolidation/offline.py"),
    *("consolidation/announcements.py", "consolidation/fix_finder.py", "memory/injection/experience.py"),
)
# They choose among thousands of records, and pass the chosen ones through a reader.
MAY_CHOOSE_AMONG_RECORDS = (
    *("memory/control/listing.py", "memory/control/neighbourhood.py", "memory/retrieval/search.py"),
    *("memory/injection/retractions.py", "consolidation/batches.py", "memory/team/mirror.py"),
    "memory/team/clashes.py",
    *(f"memory/injection/{name}.py" for name in ("brief", "compose", "reminders", "watchlist")),
)


def test_only_the_store_itself_reads_records_without_a_reader():
    layers = ("core", "memory", "workspace", "consolidation", "hooks", "app")
    sources = [path for layer in layers for path in (ROOT / layer).rglob("*.py")]
    raw = {path.relative_to(ROOT).as_posix() for path in sources if _RAW_READ.search(path.read_text(encoding="utf-8"))}
    allowed = (*MAY_READ_RECORDS, *MAY_CHOOSE_AMONG_RECORDS)
    assert sorted(path for path in raw if not path.startswith(allowed)) == [], "read through `call.memories`"
    assert [place for place in allowed if not any(path.startswith(place) for path in raw)] == []


def local_fact(lore, **fields):
    turn = say(lore, SALARY, at=time.time() - 900, **MADE_LOCALLY | fields)
    return learn(lore, turn, "payroll export", "salary", "182000", text=SALARY).fact


def fill(lore):
    """A store about payroll with a local value, a forgotten host, and a secret that was stored unmasked."""
    tools = (ToolUse(name="bash", target="psql"),) * 3
    local = local_fact(lore, tools=tools, session_id="local")
    lore.run("checkpoint", LOCAL, action="save", task="Check the payroll export", progress=SALARY)
    note = lore.run(
        "remember", {"in_agents_shell": True, "model": LOCAL_MODEL}, text=f"Mind the payroll: {SALARY}", name="pay"
    )
    lore.run("recall", LOCAL, query="payroll 182000")
    lore.run("turn-start", LOCAL | {"surface": "hook"}, prompt="Is the payroll salary 182000?")
    said = say(lore, "The payroll host is db7.acme.internal.", at=time.time() - 800)
    host = learn(lore, said, "payroll", "host", "db7.acme.internal", text=said.prompt).fact
    session = Session(lore.folder).turn("Where is the payroll export?", "It is on db7.acme.internal.")
    session.user("Read the payroll export.")
    session.message("assistant", SALARY, stopReason="stop", **MADE_LOCALLY)
    lore.run("import", paths=[str(session.save())])
    lore.store.part(Index).drain()
    lore.run("turn-start", HOSTED | {"surface": "hook"}, prompt="What is the payroll host?")
    lore.add_episode("Connect the payroll export with DB_PASSWORD=Zk48hvq0wX", at=time.time() - 700)
    lore.run("pin", id=local.id)
    lore.run("forget", id=host.id)
    lore.store.part(Index).drain()
    turns = [episode.id for episode in lore.store.journal.latest("episode")]
    return [local.id, host.id, note.id, *turns], session.id


def requests(ids, session_id):
    asked = "What does the payroll export list, and where is its host?"
    by_id, by_query = [{"id": memory_id} for memory_id in ids], [{"query": "payroll export"}]
    prompts = [{"prompt": text} for text in (asked, "where did we leave off?", "continue with the payroll export")]
    states = [{"state": state} for state in ("all", "forgotten", "superseded", "pinned")]
    return {
        **{name: [{}] for name in ("status", "stats", "peek", "conflicts", "learning", "injections", "overview")},
        **dict.fromkeys(("search", "note-recall", "task-context"), by_query),
        **{name: [{}, *by_query] for name in ("explain", "graph")},
        "list": [*states, *(state | by_query[0] for state in states)],
        "recall": [*by_query, *by_id],
        "show": by_id,
        "history": [{}, *by_id],
        "context": [{}, *prompts],
        "turn-start": prompts,
        "brief": [{}],
        "briefing": [{}],
        "standings": [{}],
        "why": [{"path": "payroll.py"}],
        "watchlist": [{}],
        "steps": [{"blocks": [], "steps": [{"name": "bash", "arguments": {"command": "psql"}}]}],
        "claude-code-hook": [{"event": {"hook_event_name": "UserPromptSubmit", **each}} for each in prompts],
        "codex-hook": [{"event": {"hook_event_name": "UserPromptSubmit", **each}} for each in prompts],
        "checkpoint": [{"action": "list"}, {"action": "restore"}],
        "sessions": [{}, *by_query, {"session": session_id}],
        "note-read": [{"name": "pay"}],
        "note-list": [{"fields": ["content"]}],
        "complete": [{"command": "show"}],
        "forget": by_id,
    }


# Their replies quote no memory, or only the user may run them. A new operation goes here or in `requests`.
QUOTE_NOTHING = """
after-compact backup before-compact browse code compress consolidate correct dashboard export feedback import index
listen model-changed model-result note-applied note-edit note-forget note-move note-recall-stats note-write
notes-applied pin project projects prune remember replay reset resolve session-start share shutdown slash spend sync
tree-moved trust turn-end undo unpin
"""

HOOKS = ("turn-start", "steps", "claude-code-hook", "codex-hook")


def said_to(lore, model, wanted):
    replies = {}
    for name, variants in wanted.items():
        caller = {"model": model} | ({"surface": "hook"} if name in HOOKS else {"in_agents_shell": True})
        for arguments in variants:
            try:
                reply = lore.run(name, caller, **arguments)
                replies[name] = replies.get(name, "") + reply.model_dump_json() + reply.render()
            except LoreError as error:
                replies[name] = replies.get(name, "") + str(error)
    return replies


def test_no_operation_gives_a_hosted_model_what_is_local_forgotten_or_secret(lore):
    wanted = requests(*fill(lore))
    assert {*wanted, *QUOTE_NOTHING.split()} == set(operations())
    to_local = said_to(lore, LOCAL_MODEL, {name: each for name, each in wanted.items() if name != "forget"})
    assert {name for name, reply in to_local.items() if "182000" in reply} >= {
        *("peek", "injections", "search", "note-recall", "task-context", "explain", "graph", "list", "recall", "show"),
        *("history", "context", "turn-start", "checkpoint", "sessions", "note-read", "note-list", "complete"),
    }
    to_hosted = said_to(lore, HOSTED_MODEL, wanted)
    assert [name for name, reply in to_hosted.items() if has_number(reply, 182000)] == []
    for hidden in ("db7.acme", "Zk48hvq0wX"):
        assert [name for name in wanted if hidden in to_hosted[name] + to_local.get(name, "")] == []


def test_the_setting_lets_a_hosted_model_read_local_memory(lore):
    fact = local_fact(lore)
    with pytest.raises(BadInputError, match=r"local model.*allow_local_to_hosted"):
        lore.run("recall", HOSTED, id=fact.id)
    assert lore.read(fact.id, surface="mcp") is None
    assert lore.read(fact.id) == lore.read(fact.id, **LOCAL) == fact
    lore.configure("[learning]\nallow_local_to_hosted = true")
    assert lore.read(fact.id, **HOSTED) == lore.read(fact.id, surface="mcp") == fact


def test_what_was_withheld_is_said_once_a_session(lore):
    local_fact(lore)
    lore.store.part(Index).drain()

    def notices(session_id, model):
        events = []
        call = lore.call(surface="hook", session_id=session_id, model=model)
        call.emit = events.append
        dispatch(call, "turn-start", {"prompt": "What salary does the payroll export list?"})
        return [event["notice"]["text"] for event in events]

    [notice] = notices("one", HOSTED_MODEL)
    assert "1 fact, 1 turn" in notice
    assert "learning.allow_local_to_hosted" in notice
    assert notices("one", HOSTED_MODEL) == notices("two", LOCAL_MODEL) == []
    assert notices("two", HOSTED_MODEL) == [notice]


def test_a_hosted_learner_is_not_told_local_facts(lore):
    lore.configure("[learning]\nenabled = false\n")
    local_fact(lore)
    known = {}
    for model in (HOSTED_MODEL, LOCAL_MODEL):
        learning.turn(lore, "Sort the payroll export by salary.", provider=model.provider, model=model.id)
        lender = learning.Lender(lore, models=[model])
        lore.run("consolidate")
        lender.leave()
        known[model.provider] = "182000" in lender.jobs[0]["prompt"]
    assert known == {"acme": False, "ollama": True}
    assert lore.store.journal.queue.tickets() == []


def test_a_local_fact_that_a_hosted_model_was_told_too_is_shown_without_its_local_quote(lore):
    turn = say(lore, f"For Ada only: {SALARY}", at=time.time() - 900, **MADE_LOCALLY)
    fact = learn(lore, turn, "payroll export", "salary", "182000", text=SALARY).fact
    learn(lore, say(lore, SALARY, provider="acme"), "payroll export", "salary", "182000", text=SALARY)
    assert [evidence.quote for evidence in lore.read(fact.id, **HOSTED).evidence] == [SALARY]


def test_a_mark_does_not_give_away_a_local_value(lore):
    turn = say(lore, SALARY.replace("182000", "175000"), at=time.time() - 5000, provider="acme")
    learn(lore, turn, "payroll export", "salary", "175000", text=turn.prompt)
    local_fact(lore)
    assert "now 182000" in lore.read(turn.id).prompt
    shown = lore.read(turn.id, **HOSTED)
    assert (shown.prompt, shown.outdated[0].now) == (f"{turn.prompt} [outdated]", "This no longer holds.")


@pytest.mark.parametrize("how", ["prune", "correct", "export"])
def test_a_fact_stays_local_when_it_is_parted_from_its_turn(lore, how, tmp_path, monkeypatch):
    fact = local_fact(lore, provider="ollama" if how != "export" else "my-box")
    if how == "prune":
        lore.store.part(Marks).archive(list(fact.episode_ids), 1)
        prune_memories(lore.store, [(fact.episode_ids[0], "episode", fact.owner)], time.time(), "user")
    elif how == "correct":
        fact = lore.run("correct", id=fact.id, text="190000")
    else:
        lore.store.database.set_state("local_providers", ["my-box"])
        lore.run("export", folder=str(tmp_path / "out"))
        lore.close()
        monkeypatch.setenv("PI_LORE_HOME", str(tmp_path / "second"))
        lore.store = type(lore)(lore.folder).store
        lore.run("import", paths=[str(tmp_path / "out")])
        assert lore.read(lore.read(fact.id).episode_ids[0], **HOSTED) is None
    assert lore.read(fact.id)
    assert lore.read(fact.id, **HOSTED) is None
