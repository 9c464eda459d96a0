"""Prose, sentence by sentence."""

import re

_BREAK = re.compile(r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\betc\.)(?<!\b\d\.)(?<=[.!?])\s+|(?<=[。！？])")


def sentences(paragraph: str) -> list[str]:
    return [sentence for sentence in _BREAK.split(" ".join(paragraph.split())) if sentence]
