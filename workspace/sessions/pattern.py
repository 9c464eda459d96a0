"""`re:` queries, line by line on Rust's regex engine: ripgrep's own syntax, in linear time.

Two of our libraries embed that engine. pydantic-core tests a line fastest and explains a bad pattern; tantivy's
tokenizer says where the matches are.
"""

import re
from collections.abc import Callable
from itertools import islice

from pydantic_core import SchemaError, SchemaValidator, core_schema
from tantivy import TextAnalyzerBuilder, Tokenizer

from ...core.errors import BadInputError
from .query import MAX_MARKS, Span
from .view import View

PREFIX = "re:"
_ESCAPE = re.compile(r"\\b\{|\\.", re.DOTALL)
_MARKED_CHARS = 20_000


class Pattern:
    def __init__(self, pattern: str) -> None:
        if not pattern:
            raise BadInputError("Put a pattern after re:, such as re:dead ?lock.")
        self._pattern = pattern
        try:
            self._matches_line = _tester(pattern)
            self._may_match = _message_filter(pattern)
        except SchemaError as error:
            why = str(error).rpartition("rror: ")[2].strip().rstrip(".")
            raise BadInputError(f"Bad pattern: {why}. Use ripgrep's syntax, or drop re: to search for words.") from None

    def summary(self, view: View) -> tuple[int, int | None]:
        """How many lines of a session match, and the first message that has one."""
        counts = self._counts(view)
        return sum(counts.values()), next(iter(counts), None)

    def matching(self, view: View) -> list[int]:
        return list(self._counts(view))

    def marks(self, view: View, index: int) -> list[Span]:
        analyzer = TextAnalyzerBuilder(Tokenizer.regex(self._pattern)).build()
        marks: list[Span] = []
        start = 0
        for line in view.messages[index].text.split("\n"):
            if len(marks) < MAX_MARKS and self._matches_line(line):
                tokens = islice(analyzer.pre_tokenize(line[:_MARKED_CHARS]).tokens, MAX_MARKS)
                spans = [(start + token.char_offset_from, start + token.char_offset_to) for token in tokens]
                marks += spans or [(start, start)]
            start += len(line) + 1
        return marks

    def _counts(self, view: View) -> dict[int, int]:
        may_match, matches_line = self._may_match, self._matches_line
        return {
            index: count
            for index, message in enumerate(view.messages)
            if may_match(message.text) and (count := sum(map(matches_line, message.text.split("\n"))))
        }


def _message_filter(pattern: str) -> Callable[[str], bool]:
    """Rules out most messages whole, before they are split into lines."""
    if any(anchor in pattern for anchor in (r"\A", r"\z", "(?-")):  # these mean something else across lines
        return bool
    # Outside ASCII, a word boundary needs the slow engine. Without it the pattern matches more, but never less.
    return _tester("(?m)" + _ESCAPE.sub(lambda escape: "(?:)" if escape[0] == r"\b" else escape[0], pattern))


def _tester(pattern: str) -> Callable[[str], bool]:
    return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")).isinstance_python
