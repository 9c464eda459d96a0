"""The same lesson, shared by several people."""

from collections.abc import Hashable, Iterable

from ...core.records.fact import Fact
from ..facts.slots import pairing_of, slot_of
from ..facts.wording import says_the_same, stems

_MOST_COMPARED = 8


def grouped(lessons: Iterable[Fact]) -> list[list[Fact]]:
    """Group duplicate lessons, earliest first. Differently worded lessons are compared only if they share a cue."""
    groups: list[list[Fact]] = []
    by_value: dict[Hashable, list[Fact]] = {}
    by_words: dict[tuple[str, ...], list[list[Fact]]] = {}
    by_cue: dict[str, list[list[Fact]]] = {}
    for lesson in sorted(lessons, key=lambda lesson: (lesson.at, lesson.team and lesson.team.path)):
        wording = stems(lesson.text)
        value = (slot_of(lesson), pairing_of(lesson), lesson.rejected) if lesson.has_slot else lesson.id
        cues = [*lesson.cues.files, *lesson.cues.commands, *lesson.cues.errors] or [""]
        near = (group for cue in cues for group in by_cue.get(cue, [])[-_MOST_COMPARED:])
        alike = (group for group in (*by_words.get(wording, ()), *near) if says_the_same(group[0].text, lesson.text))
        group = by_value.get(value) or next(alike, None)
        if group is None:
            groups.append(group := [])
            by_words.setdefault(wording, []).append(group)
        group.append(lesson)
        by_value[value] = group
        for cue in cues:
            by_cue.setdefault(cue, []).append(group)
    return groups


def merged(group: list[Fact]) -> Fact:
    """The fullest wording, with every member's cues."""
    cues = group[0].cues
    for other in group[1:]:
        cues = cues.joined(other.cues)
    fullest = max(group, key=lambda each: (len(each.text), len(each.why)))
    return fullest.model_copy(update={"cues": cues, "standing": any(each.standing for each in group)})
