"""The `compress` operation."""

import os
import re
import time
from pathlib import Path

from ...core.api.compression import Compressed, CompressRequest, Strategy
from ...core.errors import BadInputError
from ...core.text import estimate_tokens, well_formed
from ...core.text.decoding import decode_source
from ...core.user_folders import expand_home
from ...memory.call import Call
from ...memory.secrets import Secrets
from ...memory.stats import Stats
from ..access import file_for_agent
from ..code.eligible import is_secret_file
from ..code.masking import mask_in_place
from ..syntax.languages import language_of
from .choice import choose, guess_language
from .code_structure import code_structure
from .conversation import conversation_summary
from .hierarchical import hierarchical
from .line_dedup import line_dedup

_SMALL_TOKENS = 200
_MOST_BYTES = 32 * 2**20
_ONE_FENCE = re.compile(r"(?s)\s*+```[\w+#]*\n((?>.*?(?=\n```)))\n```\s*")


def compress_text(text: str, strategy: Strategy | None = None, path: str = "") -> Compressed:
    """`path` only hints at the format. Text that is short, or would not get shorter, comes back unchanged."""
    before = estimate_tokens(text)
    if before >= _SMALL_TOKENS:
        plain = well_formed(text).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        plain = fenced[1] if (fenced := _ONE_FENCE.fullmatch(plain)) else plain
        strategy, language = (strategy, None) if strategy else choose(plain, path)
        if strategy == "code_structure":
            known = language or language_of(path)
            result = code_structure(plain, guess_language(plain) or "code" if known in ("text", "document") else known)
        else:
            others = {"conversation_summary": conversation_summary, "line_dedup": line_dedup}
            result = others.get(strategy, hierarchical)(plain)
        if result.strip() and (after := estimate_tokens(result)) < before:
            return Compressed(text=result, strategy=strategy, tokens_before=before, tokens_after=after)
    return Compressed(text=text, strategy="unchanged", tokens_before=before, tokens_after=before)


def _read(call: Call, given: str) -> str:
    if "\0" in given:
        raise BadInputError("A path cannot hold a NUL character. Give the path of a file.")
    named = Path(call.caller.cwd) / expand_home(given.removeprefix("@"))
    path = file_for_agent(call, named) if call.caller.is_agent else Path(os.path.realpath(named))
    if is_secret_file(named.name) or is_secret_file(path.name):
        raise BadInputError(f"{named} is a file of keys or passwords, which pi-lore never reads. Give another file.")
    try:
        if not path.is_file():
            raise BadInputError(f"{path} is not a file. Give the path of one, or the text itself.")
        if path.stat().st_size > _MOST_BYTES:
            raise BadInputError(f"{path} is over {_MOST_BYTES // 2**20} MB. Pipe in a part of it.")
        text = decode_source(path.read_bytes())
    except OSError as error:
        raise BadInputError(f"{path} cannot be read: {error.strerror}. Check the path and its permissions.") from error
    if text is None:
        raise BadInputError(f"{path} is not text. Give source code, a log, a document or a transcript.")
    return text


def compress(call: Call, request: CompressRequest) -> Compressed:
    started = time.perf_counter()
    if not (request.text or request.path):
        raise BadInputError("There is nothing to compress. Give a file's path, or text.")
    path = request.path or ""
    text = call.store.part(Secrets).mask_known(request.text or _read(call, path), call.project.id)
    result = compress_text(mask_in_place(text), request.strategy, path)
    saved = result.tokens_before - result.tokens_after
    elapsed = (time.perf_counter() - started) * 1000
    call.store.part(Stats).record("compress", call.project.id, call.now, elapsed, tokens_saved=saved)
    return result
