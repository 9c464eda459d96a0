"""How well facts are extracted: precision, recall and supersession on model-labelled coding conversations.

    python -m benchmarks.extraction [--model NAME]...

A model is named as for `consolidate --model`. It gets one call for each session, and no second try.
"""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from unittest.mock import patch

from pi_lore.consolidation.evidence.voices import sentences
from pi_lore.consolidation.learner import Learner
from pi_lore.consolidation.ledger import Ledger
from pi_lore.consolidation.log import LearningLog
from pi_lore.consolidation.models.chain import Chain
from pi_lore.consolidation.models.route import Completion, Route
from pi_lore.consolidation.queue import Queue
from pi_lore.core.api.bridge import ModelUsage
from pi_lore.core.api.learning import total_usage
from pi_lore.core.client import Client
from pi_lore.core.errors import BadInputError, LoreError
from pi_lore.core.launcher import stop_daemon
from pi_lore.core.paths import agent_folder, find_store
from pi_lore.memory.facts.table import FactTable
from pi_lore.memory.store import Store

from ..support import print_table, scratch_project
from .conversations import Conversation, Kept, Score, load_conversations, score

_SETTINGS = "[learning]\nenabled = false\nretries = 0\ntimeout_seconds = 600\n"
_HEADER = ("Extractor", "Facts kept", "Precision", "Recall", "Supersession", "Refused", "Calls (failed)")

Session = tuple[Conversation, Path]
Extractor = Callable[[Sequence[Session]], None]


def run(data: Path | None, models: Sequence[str] = (), answer_tokens: int = 4000) -> None:
    conversations = load_conversations()
    extractors: dict[str, Extractor] = {"rules, no model": _with_rules, "the labels, through the checks": _with_labels}
    extractors |= {model: partial(_with_model, model, agent_folder()) for model in models}
    everything = {
        conversation.name: [Kept(sentence) for turn in conversation.turns for sentence in sentences(turn.user)]
        for conversation in conversations
    }
    rows = [("baseline: every sentence of the user", *_figures(score(conversations, everything)), "", "")]
    rows += [(name, *_measure(conversations, extractor, answer_tokens)) for name, extractor in extractors.items()]
    print_table(f"Extraction on {len(conversations)} model-labelled conversations", _HEADER, rows)


def _measure(conversations: Sequence[Conversation], extractor: Extractor, answer_tokens: int) -> tuple[str, ...]:
    """Each conversation is a project of its own, in one scratch store."""
    with scratch_project() as root:
        paths = find_store(root)
        paths.config.write_text(f"{_SETTINGS}answer_tokens = {answer_tokens}\n", encoding="utf-8")
        for later in (False, True):
            sessions: list[Session] = []
            with closing(Store(paths)) as store:
                for number, conversation in enumerate(conversations):
                    folder = root / str(number)
                    folder.mkdir(exist_ok=True)
                    episodes = conversation.episodes(store.projects.of(folder).id, later=later)
                    with store.journal.change("capture", at=0) as change:
                        for episode in episodes:
                            change.put(episode)
                            store.part(Queue).add(change, episode)
                    sessions += [(conversation, folder)] if episodes else []
            extractor(sessions)
        with closing(Store(paths)) as store:
            kept = {conversation.name: _kept(store, conversation) for conversation in conversations}
            logs = [store.part(LearningLog).read(project.id) for project in store.projects.all()]
            usage = total_usage(store.part(Ledger).since(0))
    refused = sum(entry.action == "refused" for log in logs for entry in log.entries)
    return (*_figures(score(conversations, kept)), str(refused), f"{usage.calls} ({usage.failed_calls})")


def _with_rules(sessions: Sequence[Session]) -> None:
    with closing(Store(find_store(sessions[0][1]))) as store:
        for _, folder in sessions:
            project = store.projects.of(folder)
            Learner(store, project).with_rules(store.part(Queue).tickets(project.id))


def _with_labels(sessions: Sequence[Session]) -> None:
    """What a perfect model would get, which shows how many true facts the checks refuse."""
    with closing(Store(find_store(sessions[0][1]))) as store:
        chain = Chain(store.part(Ledger), automatic=False, cancelled=lambda: False)
        for conversation, folder in sessions:
            project = store.projects.of(folder)
            tickets = store.part(Queue).tickets(project.id)
            turns = store.journal.get_many(ticket.episode_id for ticket in tickets).values()
            said = "".join(turn.model_dump_json() for turn in turns)
            facts = [
                label._asdict() | {"rejected": label.mark == "rejected"}
                for label in conversation.facts
                if label.quote in said
            ]
            answer = Completion(json.dumps({"facts": facts}), "stop", ModelUsage())
            route = Route("labels", is_local=True, ask=lambda _prompt, _cancelled, answer=answer: answer)
            Learner(store, project).with_model(tickets, [route], chain)


def _with_model(model: str, users_agent_folder: Path, sessions: Sequence[Session]) -> None:
    """Through the real daemon. A headless Pi gets the user's own agent folder, where its logins are."""
    for _, folder in sessions:
        client = Client(folder, surface="cli")
        client.call("spend", {})
        with patch.dict(os.environ, PI_CODING_AGENT_DIR=str(users_agent_folder)):
            try:
                client.call("consolidate", {"model": [model]}, credentials=True)
            except BadInputError:
                raise
            except LoreError:
                continue  # a failed call, which the table counts
    stop_daemon(find_store(sessions[0][1]))


def _kept(store: Store, conversation: Conversation) -> list[Kept]:
    turn_ids = map(conversation.episode_id, range(len(conversation.turns)))
    facts = {fact.id: fact for turn_id in turn_ids for fact in store.part(FactTable).find("episode", turn_id)}
    return [Kept(fact.text, fact.rejected, fact.status == "current") for fact in facts.values()]


def _figures(total: Score) -> tuple[str, ...]:
    shares = ((total.found, total.kept), (total.found, total.labels), (total.followed, total.changes))
    return (str(total.kept), *(f"{part / whole:.2f} ({part}/{whole})" if whole else "n/a" for part, whole in shares))
