"""What part a file plays in its project, by the conventions that languages share."""

import re
from typing import Literal

from ..syntax.languages import language_of

Role = Literal["source", "declaration", "test", "example", "document", "other", "dependency"]

_TEST = re.compile(
    r"(?:^|/)(?:[\w.-]*[._-])?(?i:tests?|specs?|__tests__|__mocks__|testdata|fixtures|e2e)/|[a-z]Tests?/"
    r"|(?:^|/)(?:test[_-][^/]*|conftest\.py|tests?\.\w+)$|(?:[._-](?:test|spec|unittest)|[a-z0-9](?:Test|Spec|Suite))s?\.\w+$"
)
_EXAMPLE = re.compile(r"(?i)(?:^|/)_?(?:examples?|samples?|demos?|bench(?:es|marks?)?|docs?(?:[_-]\w+)?|website)/")
_DEPENDENCY = re.compile(r"(?:^|/)(?:vendor|third_party|Pods|dist)/")
_JVM_PACKAGE = re.compile(r"(?<=/)(?:java|kotlin|scala)/.*/")
_DECLARATION = re.compile(r"\.d\.[cm]?ts$|\.pyi$|[._](?:pb|pb2|g|gen|generated|designer)\.\w+$")


def role_of(path: str) -> Role:
    language = language_of(path)
    if language == "document":
        return "document"
    if language == "text":
        return "other"
    # Below a source root, `com/example/` is a package name.
    path = _JVM_PACKAGE.sub("", path)
    if _DEPENDENCY.search(path):
        return "dependency"
    if _TEST.search(path):
        return "test"
    if _EXAMPLE.search(path):
        return "example"
    return "declaration" if _DECLARATION.search(path) else "source"
