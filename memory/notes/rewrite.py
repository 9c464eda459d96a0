"""Changing the commits that have not left this machine."""

from collections.abc import Callable, Mapping

from .remote import FETCHED
from .repository import Repository

_UNPUSHED = ("--not", "--remotes", f"--glob={FETCHED}/*")
_REWRITTEN = "refs/pi-lore/rewritten"

Reword = Callable[[bytes], bytes]


def rewrite_unpushed(repository: Repository, replaced: Mapping[str, str | None], reword: Reword = bytes) -> None:
    """Replay them with each of these blobs swapped for another, or with None left out. No file is touched."""
    head = repository.resolve("HEAD") or ""
    if not repository.text("rev-list", "-1", "HEAD", *_UNPUSHED):
        return
    repository.run("update-ref", _REWRITTEN, head)
    options = ("--no-data", "--reference-excluded-parents", "--reencode=yes", _REWRITTEN, *_UNPUSHED)
    try:
        stream = repository.run("-c", "core.quotePath=false", "fast-export", *options)
        repository.run("fast-import", "--quiet", "--force", stdin=_filtered(stream, replaced, reword))
        repository.run("update-ref", "HEAD", _REWRITTEN, head)
    finally:
        repository.run("update-ref", "-d", _REWRITTEN)


def _filtered(stream: bytes, replaced: Mapping[str, str | None], reword: Reword) -> bytes:
    output: list[bytes] = []
    position = 0
    while position < len(stream):
        end = stream.index(b"\n", position) + 1
        line, position = stream[position:end], end
        if line.startswith(b"data "):
            end = position + int(line[len("data ") :])
            message, position = reword(stream[position:end]), end
            line = b"data %d\n%s" % (len(message), message)
        elif line.startswith(b"M "):
            _, mode, blob_id, path = line.split(b" ", 3)
            new_id = replaced.get(blob_id.decode(), blob_id.decode())
            line = b"M %s %s %s" % (mode, new_id.encode(), path) if new_id else b"D " + path
        output.append(line)
    return b"".join(output)
