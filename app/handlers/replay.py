"""`replay`: a project's past sessions, played through a scratch store to see what memory would have said."""

import shutil
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from ...consolidation.batches import group_tickets
from ...consolidation.estimate import estimate, tickets_for
from ...consolidation.fix_finder import FixFinder
from ...consolidation.learner import Learner
from ...consolidation.ledger import CapReachedError, SpendLedger
from ...consolidation.models.chain import AllRestingError, Chain, ChainFailedError
from ...consolidation.models.choice import ModelChoice
from ...consolidation.models.headless import headless_pi
from ...consolidation.models.route import LeaseLostError
from ...core.api.base import Caller
from ...core.api.bridge import Injection, SeenPrompt, Steps, ToolStep, TurnStart
from ...core.api.learning import total_usage
from ...core.api.replay import Replay, Replayed, ReplayedBlock
from ...core.clock import iso_time
from ...core.errors import BadInputError, LoreError
from ...core.files import private_folder
from ...core.hosts import HOSTS
from ...core.paths import StorePaths
from ...core.records.episode import Episode, ToolUse
from ...core.records.memory import Memory
from ...core.steps.shell import SHELL_TOOLS
from ...core.text import one_line
from ...hooks import inject
from ...hooks.capture import Capture
from ...hooks.hosts.events import PROMPTS_WITH_TEXT
from ...memory.call import Call
from ...memory.control.items import require_user
from ...memory.embedding.service import Embedding
from ...memory.injection.ledger import InjectionLedger
from ...memory.journal.learning import Ticket
from ...memory.locality import note_local_providers
from ...memory.projections.index.service import Index
from ...memory.reader import Reader
from ...memory.store import Projection, Store
from ...memory.transcripts.filing import Tally, episodes_of, is_inherited, storable_turns
from ...memory.transcripts.host_files import host_files
from ...memory.transcripts.origins import Origins
from ...memory.transcripts.reader import NotATranscriptError, read_transcript
from ...memory.transcripts.turns import turns_of


class ScratchStore(Projection):
    """One at a time. An erase ends the replay that uses it, and removes any that a crash left."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.is_wanted_back = threading.Event()
        self._folder = store.paths.cache / "replay"
        self._lock = threading.Lock()

    @contextmanager
    def opened(self) -> Generator[Store]:
        if not self._lock.acquire(blocking=False):
            raise BadInputError("Another replay is running. Try again when it has ended.")
        try:
            paths = StorePaths(private_folder(self._folder), self.store.paths.config)
            with closing(Store(paths, is_draft=True)) as scratch:
                yield scratch
        finally:
            self._lock.release()
            self.rebuild()

    def rebuild(self) -> None:
        with self._lock:
            if self._folder.exists():
                shutil.rmtree(self._folder)

    def purge(self, erased: Sequence[Memory]) -> list[str]:
        self.is_wanted_back.set()
        try:
            return super().purge(erased)
        finally:
            self.is_wanted_back.clear()


def replay(call: Call, request: Replay) -> Replayed:
    require_user(call, "replay")
    if reason := inject.switched_off(call):
        raise BadInputError(f"Memory would have said nothing, as {reason}.")
    if call.store.part(Embedding).is_hosted and not request.learn:
        raise BadInputError("Your embedding model is hosted, so a replay would call it. To allow calls, add --learn.")
    with call.store.part(ScratchStore).opened() as scratch, ExitStack() as stack:
        player = _Player(call, scratch, with_model=request.learn)
        episodes = _past_episodes(call, scratch, player.reply.notes)[-request.turns :]
        if request.learn and episodes:
            player.find_a_model(episodes, stack)
        return player.play(episodes)


def _past_episodes(call: Call, scratch: Store, notes: list[str]) -> list[Episode]:
    """Stored or not, oldest first, and without what the user has forgotten or kept out."""
    found: dict[str, Memory] = {}
    origins, began_in = Origins(call), call.store.part(Capture).began_in
    files = origins.project_files()
    files += (file for host in HOSTS.values() for file in host_files(call, host, origins, began_in))
    for done, path in enumerate(files):
        call.progress("Reading sessions", done, len(files))
        try:
            transcript = read_transcript(path)
        except (OSError, NotATranscriptError) as error:
            notes.append(f"Left out {path}: {error.strerror if isinstance(error, OSError) else error}.")
            continue
        turns = storable_turns(call.store, turns_of(transcript), Tally())
        own = [turn for turn in turns if not is_inherited(turn, transcript)]
        found |= {episode.id: episode for episode in episodes_of(scratch, own, transcript, call.project)}
    reader = Reader(call.store, "copy", call.project)
    shown = {each.id: each for each in (*reader.show_all(found.values()), *reader.latest("episode", [call.project.id]))}
    episodes = (each for each in shown.values() if isinstance(each, Episode) and each.form != "handoff")
    return sorted(episodes, key=lambda episode: episode.at)


class _Player:
    """Each turn is stored only after its prompt and its steps, so nothing can read ahead."""

    def __init__(self, call: Call, scratch: Store, *, with_model: bool) -> None:
        self.reply = Replayed(with_model=with_model)
        self._call, self._scratch = call, scratch
        self._project = scratch.projects.of(Path(call.caller.cwd))
        self._in_view: dict[str, list[SeenPrompt]] = {}
        # Models and spending are the real store's, so its caps hold and `spend` shows the calls.
        self._choice = ModelChoice(call.store, call.caller.env)
        self._chain = Chain(call.store.part(SpendLedger), automatic=False, cancelled=self._is_cancelled)

    def find_a_model(self, episodes: Sequence[Episode], stack: ExitStack) -> None:
        note_local_providers(self._call.store)
        self._call.store.part(SpendLedger).use_zone(self._call.caller.timezone)
        tickets = [group[0] for group in group_tickets(self._call.store, tickets_for(self._call.store, episodes))]
        if not any(map(self._choice.routes, tickets)) and not self._choice.lenders(self._call.project.id):
            stack.enter_context(headless_pi(self._call))
        if not any(map(self._choice.routes, tickets)):
            raise BadInputError(f"{self._choice.why_none(tickets[0])} Or leave out --learn.")

    def play(self, episodes: Sequence[Episode]) -> Replayed:
        reply, scratch, started = self.reply, self._scratch, time.time()
        episodes = [episode.model_copy(update={"owner": self._project.id, "recalled": ()}) for episode in episodes]
        last_of_session = {episode.session_id: episode.id for episode in episodes}
        reply.sessions = len(last_of_session)
        for done, episode in enumerate(episodes):
            self._call.progress("Replaying", done, len(episodes))
            if self._is_cancelled():
                raise LoreError("The replay was interrupted. Nothing of it is kept; run it again.")
            self._tell(episode)
            scratch.part(Capture).keep_live([episode], episode.at)
            scratch.part(FixFinder).drain()
            self._learn(has_ended=last_of_session[episode.session_id] == episode.id)
            scratch.part(Index).drain()
        if reply.with_model:
            reply.usage = total_usage(self._call.store.part(SpendLedger).since(started))
        elif episodes:
            reply.learning = estimate(scratch, tickets_for(scratch, episodes), self._choice)
        return reply

    def _tell(self, episode: Episode) -> None:
        call, in_view = self._as_then(episode), self._in_view.setdefault(episode.session_id, [])
        if episode.form == "summary":
            self._scratch.part(InjectionLedger).compacted(episode.session_id, episode.at)
            in_view.clear()
            return
        self.reply.turns += 1
        older = [SeenPrompt(timestamp=prompt.timestamp) for prompt in in_view[:-PROMPTS_WITH_TEXT]]
        request = TurnStart(
            prompt=episode.prompt,
            visible=[*older, *in_view[-PROMPTS_WITH_TEXT:]],
            instructions=inject.instruction_files(call, ("AGENTS.md", "CLAUDE.md")),
        )
        self._note(episode, inject.turn_start(call, request), "")
        in_view.append(SeenPrompt(timestamp=round(episode.at * 1000), text=episode.prompt))
        for tool in episode.tools:
            injection = inject.steps(self._as_then(episode), Steps(steps=[_step_of(tool, self._project.root)]))
            self._note(episode, injection, f"{tool.name} {tool.target}")

    def _as_then(self, episode: Episode) -> Call:
        """Only the user reads the result, so nothing is withheld for the sake of a hosted model."""
        caller = self._call.caller
        then = Caller(cwd=caller.cwd, timezone=caller.timezone, now=iso_time(episode.at), session_id=episode.session_id)
        return Call(self._scratch, then)

    def _note(self, episode: Episode, injection: Injection, step: str) -> None:
        if injection.block:
            said = ReplayedBlock(
                time=iso_time(episode.at, self._call.zone),
                session_id=episode.session_id,
                moment="step" if step else "brief" if injection.details.has_brief else "prompt",
                after=one_line(step or episode.prompt, 200),
                block=injection.block,
                tokens=injection.details.tokens,
            )
            self.reply.said.append(said)

    def _learn(self, *, has_ended: bool) -> None:
        scratch, settings = self._scratch, self._scratch.settings.learning
        if not (settings.enabled or self.reply.with_model):
            return
        if not has_ended and len(scratch.journal.queue.tickets()) < settings.every:
            return
        learner = Learner(scratch, self._project)
        try:
            for tickets in self._batches():
                routes = self._choice.routes(tickets[0]) if self.reply.with_model else []
                if routes:
                    learner.with_model(tickets, routes, self._chain)
                else:
                    scratch.journal.queue.finish(learner.with_rules(tickets).tickets)
        except (CapReachedError, ChainFailedError, AllRestingError, LeaseLostError) as error:
            why = str(error) if isinstance(error, (CapReachedError, ChainFailedError)) else "the model went away"
            raise LoreError(f"The replay stopped: {why} See `spend`, then try fewer --turns.") from None

    def _batches(self) -> Iterator[list[Ticket]]:
        while waiting := self._scratch.journal.queue.tickets():
            yield group_tickets(self._call.store, waiting)[0]

    def _is_cancelled(self) -> bool:
        return self._call.cancelled.is_set() or self._call.store.part(ScratchStore).is_wanted_back.is_set()


def _step_of(tool: ToolUse, root: Path) -> ToolStep:
    is_shell = tool.name.lower() in SHELL_TOOLS
    arguments = {"command": tool.target} if is_shell else {"path": str(root / tool.target)}
    return ToolStep(name=tool.name, arguments=arguments, output=tool.error or tool.output, ok=tool.ok)
