"""The `[notes]` table."""

from pydantic import Field

from .section import Section


class NotesSettings(Section):
    """The notes repository and its sync."""

    repository: str | None = None
    """An existing repository to keep notes in, such as Pali's. By default `notes` in the store."""
    remote: str | None = None
    """The git URL that `sync` pulls and pushes. By default the repository's own `origin`."""
    auto_sync_minutes: float = Field(default=0, ge=0, le=525_600)
    """Sync this often while the daemon runs. With 0, nothing leaves the machine until you run `sync`."""
    share_learned: bool = True
    """Once there is a remote, send and receive facts and handoffs too. Other episodes never travel."""
    token_env: str = "PI_LORE_GIT_TOKEN"
    """The variable that may hold a token for an HTTPS remote. Without it, git uses your own credentials."""
    sync_timeout_seconds: float = Field(default=120, gt=0, le=86_400)
    """How long one fetch or push may take."""
