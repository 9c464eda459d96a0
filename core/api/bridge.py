"""What passes between a host and the daemon. Entries are Pi's session entries, as Pi holds them."""

from typing import Any, Literal

from .base import Data, PiModel, Reply, Request

SessionEntry = dict[str, Any]

# The `customType` of what pi-lore adds to a session.
BLOCK_MESSAGE = "lore-context"
"""A hidden message with a memory block. Its `details` are `BlockDetails`."""
INPUT_ENTRY = "lore-input"
"""`{"typed": str, "origin": Episode.origin}`. It precedes a user message that was not simply typed by the user, and
any in a file that names a parent."""
SWITCH_ENTRY = "lore-switch"
"""`{"on": bool}`, from /memory-off and /memory-on. It holds for the entries after it in the file."""


class HookRequest(Request):
    """Unknown fields are ignored, because the bridge may be newer than the daemon."""

    model_config = Request.model_config | {"extra": "ignore"}


class Listen(HookRequest):
    """Held open while a session lives. The daemon streams events: see `core.bridges.Bridge.send`."""

    model: PiModel | None = None
    models: list[PiModel] = []
    """Every model that Pi has a login for."""
    lends_only: bool = False
    """A headless Pi that `consolidate` started."""

    @property
    def offered(self) -> list[PiModel]:
        return [self.model, *self.models] if self.model and self.model not in self.models else self.models


class ModelChanged(HookRequest):
    model: PiModel | None = None
    models: list[PiModel] = []


class ModelJob(Data):
    """One call for the bridge to make with Pi's login."""

    id: str
    provider: str
    model: str
    system: str
    prompt: str
    max_tokens: int
    timeout_seconds: float


class ModelUsage(Data):
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0
    """US dollars; zero when that is not known, as on a subscription."""


class ModelResult(HookRequest):
    id: str
    text: str = ""
    stop_reason: str = "stop"
    """Pi's own, or `timeout`."""
    raw_stop_reason: str | None = None
    """The provider's word for why the model stopped."""
    is_overflow: bool = False
    is_retryable: bool = True
    """Whether Pi would try again after this error."""
    error: str | None = None
    status: int | None = None
    retry_after: str | None = None
    usage: ModelUsage = ModelUsage()


class SessionStart(HookRequest):
    session_file: str | None = None
    """None with --no-session."""
    reason: str = "startup"
    opened_at: float | None = None
    """When Pi opened the session, in seconds since 1970. The daemon may hear of it only after the first turns."""


class SessionStarted(Reply):
    excluded: bool = False
    deadline_ms: int = 500


class BlockDetails(Data):
    """Kept with a block in the session and never sent to the model."""

    ids: list[str] = []
    retracted: list[str] = []
    tokens: int = 0
    seq: int = 0
    """The journal's position when the block was made."""
    local_model: str = ""
    """The local model that it was given to, as provider/id. The bridge keeps such a block from hosted models."""
    has_brief: bool = False
    left_out: list[str] = []
    """Ids of the rules that its brief had no room for."""
    errors: list[str] = []
    """Hashes of the errors whose fix it gave."""
    digest: str = ""
    """A hash of the block's text, which identifies it in a fork's transcript."""


class SeenPrompt(Data):
    timestamp: int
    """The user message's timestamp, in milliseconds."""
    text: str = ""
    """Only the latest few prompts need their text."""


class BriefRequest(HookRequest):
    instructions: list[str] = []
    """The paths of the files of instructions that the host has loaded, such as AGENTS.md."""


class TurnStart(BriefRequest):
    prompt: str
    """What the user typed."""
    visible: list[SeenPrompt] = []
    """User messages that the model can still see on this branch, oldest first."""
    blocks: list[BlockDetails] | None = None
    """The blocks that the model can still see. With None, the daemon uses its own record."""
    context_tokens: int | None = None
    context_window: int | None = None
    saves: bool = True
    """False with --no-session."""


class ToolStep(Data):
    name: str
    arguments: dict[str, Any] = {}
    output: str = ""
    ok: bool | None = None
    """None when the host does not say."""


class Steps(BriefRequest):
    steps: list[ToolStep] = []
    blocks: list[BlockDetails] | None = None
    saves: bool = True


class WatchlistRequest(HookRequest):
    version: str = ""
    """The version of the watchlist that the bridge has."""


class Watched(Reply):
    version: str
    words: list[str] | None
    """None if the bridge has them already."""


class HostEvent(HookRequest):
    event: SessionEntry
    """As the host gave it."""
    is_replay: bool = False
    """Finish the indexing and learning that are due before answering."""


class HostReply(Reply):
    output: SessionEntry = {}
    """For the host, in its own format."""


class Injection(Reply):
    block: str = ""
    details: BlockDetails = BlockDetails()

    def render(self) -> str:
        return self.block or "Nothing would be injected."


class SessionEvent(HookRequest):
    """Turn end, compaction, a move in the tree, or shutdown."""

    session_file: str | None = None
    entries: list[SessionEntry] = []
    """At turn end, that turn's entries. Otherwise empty: the daemon reads the session file."""
    aborted: bool = False
    reason: str = ""


class BeforeCompact(SessionEvent):
    messages: list[SessionEntry] = []
    """What Pi is about to summarise, without memory blocks."""
    previous_summary: str | None = None
    instructions: str | None = None


class Compaction(Reply):
    summary: str | None = None
    """When set, Pi uses it and calls no model."""


class Slash(HookRequest):
    command: str
    """Without the slash and the `memory-` prefix."""
    arguments: str = ""
    yes: bool = False
    chosen: dict[str, str] = {}
    """The arguments of the choice that the user made, if the command offered some."""


class SlashReply(Reply):
    text: str

    def render(self) -> str:
        return self.text


class Completion(Data):
    value: str
    """The whole argument text after completing."""
    label: str
    description: str = ""


class Completions(Reply):
    items: list[Completion] = []


NoticeLevel = Literal["info", "warning", "error"]
