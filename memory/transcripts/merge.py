"""One turn is seen many times: live, by catch-up, by import, in forks. The store keeps the best of each sight."""

from ...core.records.episode import Episode
from .tools import MAX_FILES


def merged(stored: Episode, seen: Episode) -> Episode:
    """What to keep. A fuller capture replaces a partial one, and a poorer one changes nothing."""
    ours, theirs = _fullness(seen), _fullness(stored)
    if any(new < old for new, old in zip(ours, theirs, strict=True)):
        return stored
    if seen.session_id != stored.session_id:
        if ours == theirs:
            return stored
        seen = seen.model_copy(update={"session_id": stored.session_id, "entry_id": stored.entry_id})
    # Only a live capture knows of an abort, of the git state, and of files that a script changed.
    keeps_outcome = ours == theirs and stored.outcome == "interrupted" and seen.outcome == "failed"
    return seen.model_copy(
        update={
            "owner": stored.owner,
            "worktree": stored.worktree or seen.worktree,
            "branch": stored.branch or seen.branch,
            "commit": stored.commit or seen.commit,
            "outcome": stored.outcome if keeps_outcome else seen.outcome,
            "origin": seen.origin if stored.origin == "user" else stored.origin,
            "previous_id": seen.previous_id or stored.previous_id,
            "files": _union(stored.files, seen.files)[:MAX_FILES],
            "changed": _union(stored.changed, seen.changed)[:MAX_FILES],
            "recalled": _union(stored.recalled, seen.recalled),
        }
    )


def _fullness(episode: Episode) -> tuple[int, ...]:
    """Counts that only grow as a turn goes on."""
    return len(episode.tools), len(episode.reply), len(episode.prompt) + len(episode.attached)


def _union(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(first + second))
