"""`share` and `trust`. Only the user may run them: one publishes, and the other lets others' words reach the agent."""

import re
from pathlib import Path

import regex

from ...core.api.team import Share, Shared, Trust, Trusted
from ...core.clock import iso_date
from ...core.errors import BadInputError, ConfirmationNeededError
from ...core.git import run_git
from ...core.git.provenance import configured
from ...core.records.episode import Episode
from ...core.records.fact import Fact
from ...core.records.lesson import Cues
from ...core.records.memory import with_texts
from ...core.records.note import Note
from ...core.records.project import Project
from ...core.steps.failures import is_bare_system_error, is_missing
from ...core.text import one_line, plural
from ...core.text.redact import redact
from ..call import Call
from ..control.items import current_lessons, items_of, present, require_user
from ..facts.entities import THE_USER, entity_key
from ..facts.wording import claim_form, says_the_same
from ..reader import Reader
from ..secrets import Secrets
from ..store import Store
from .files import FOLDER, MAX_TEXT_CHARS, lesson_paths, read_all, write_lesson
from .mirror import TeamLessons, is_the_store
from .news import take_unseen
from .trust import set_trust, trust_of

_PROPOSED = 15
_SHOWN_IN_QUESTION = 10
_PERSONAL_KINDS = ("preference", "open", "project_state")
_HOME_PATH = re.compile(r"(?<![\w.])(?:~[\w.-]*/|\$\{?HOME\b|%USERPROFILE%|/(?:home|Users|root)/|[A-Z]:[\\/]+Users\b)")
_MASKS = ("[secret]", "[forgotten]")


def share(call: Call, request: Share) -> Shared:
    require_user(call, "share")
    project = call.project
    if not project.in_git:
        raise BadInputError(f"{project.root} is no git repository, so nobody would get the file. Run `git init` first.")
    if is_the_store(call.store, project):
        raise BadInputError(f"Your store is in {FOLDER}, where the team's lessons go. Give it another `home` first.")
    if not request.id:
        return Shared(proposals=items_of(call, _proposals(call)))
    lesson = _as_shared(call, present(call, request.id), request.text)
    if obstacle := _obstacle(call, lesson.text, with_names=False):
        raise BadInputError(f"{lesson.short_id} {obstacle}. Give other words for the team with --text.")
    if (obstacle := _obstacle(call, lesson.text)) and not request.yes:
        raise ConfirmationNeededError(f"{lesson.short_id} {obstacle}. --text gives other words. Share it as it is?")
    for other in read_all(project.root)[0]:
        if other.team and says_the_same(other.text, lesson.text):
            return Shared(id=lesson.id, path=other.team.path, message=f"{other.team.path} already says that.")
    cleaned = _without_what_is_private(call, lesson)
    path = write_lesson(project.root, cleaned, configured(project.root, "user.name"), iso_date(call.now, call.zone))
    left_out = " Parts with a secret, a home path or another project's name were left out." * (cleaned != lesson)
    is_ignored = not run_git(project.root, "check-ignore", "--quiet", path, check=False).returncode
    how = "Git ignores it, so add it with `git add -f`" if is_ignored else "Review and commit it"
    return Shared(id=lesson.id, path=path, message=f"Wrote {path}. {how} to share it.{left_out}")


def _as_shared(call: Call, stored: Episode | Fact | Note, text: str) -> Fact | Note:
    if isinstance(stored, Episode):
        raise BadInputError(f"{stored.short_id} is a turn, and turns are never shared. Name a lesson or a note.")
    if not call.project.sees(stored.owner):
        raise BadInputError(f"{stored.short_id} belongs to another project. Share it from there.")
    if isinstance(stored, Fact) and stored.status != "current":
        raise BadInputError(f"{stored.short_id} does not hold now. `history {stored.short_id}` shows what does.")
    lesson = Reader(call.store, "user", call.project, marks=False).show(stored) or stored
    if text.strip():  # replace the value too, or the old one would be shared
        slot = {"value": text.strip()[:200]} if isinstance(lesson, Fact) else {}
        lesson = lesson.model_copy(update={"text": text.strip(), **slot})
    if len(lesson.text) > MAX_TEXT_CHARS or not lesson.text.strip():
        raise BadInputError(f"A shared lesson has 1 to {MAX_TEXT_CHARS:,} characters. Give its words with --text.")
    return with_texts(lesson, lambda text: text.replace(f"{call.project.root}/", ""))


def _without_what_is_private(call: Call, lesson: Fact | Note) -> Fact | Note:
    cues = Cues(**{sort: tuple(cue for cue in each if not _obstacle(call, cue)) for sort, each in lesson.cues})
    update: dict[str, object] = {"cues": cues, "why": "" if _obstacle(call, lesson.why) else lesson.why}
    if isinstance(lesson, Fact) and _obstacle(call, f"{lesson.subject}\n{lesson.attribute}\n{lesson.value}"):
        update["value"] = lesson.text[:200]
    return lesson.model_copy(update=update)


def _obstacle(call: Call, text: str, *, with_names: bool = True) -> str:
    """Why this must not go into the repository. Empty if it may."""
    masked = redact(call.store.part(Secrets).mask_known(text, call.project.id))
    if any(mask in text for mask in _MASKS) or masked != text:
        return "holds a secret, or something that was forgotten"
    if _HOME_PATH.search(text) or (Path.home().parent != Path.home() and str(Path.home()) in text):
        return "names a path in a home folder"
    others = {project.name for project in call.store.projects.all() if with_names} - {call.project.name, ""}
    named = (name for name in others if regex.search(rf"(?i)(?<!\w){regex.escape(name)}(?!\w)", text))
    # A project may be called `api` or `docs`, like a folder here.
    name = next((name for name in named if not (call.project.root / name).exists()), "")
    return name and f"names your project {name}"


def _proposals(call: Call) -> list[Fact]:
    shared = {claim_form(lesson.text) for lesson in read_all(call.project.root)[0]}
    own = (each for each in current_lessons(call) if isinstance(each, Fact) and each.owner == call.project.id)
    recurring = sorted((fact for fact in own if _suits_a_team(fact)), key=lambda fact: -fact.recurrence)
    shown = call.memories.show_all(fact for fact in recurring if claim_form(fact.text) not in shared)
    return [fact for fact in shown if not _obstacle(call, fact.text.replace(f"{call.project.root}/", ""))][:_PROPOSED]


def _suits_a_team(fact: Fact) -> bool:
    is_personal = fact.category in _PERSONAL_KINDS or entity_key(fact.subject) == THE_USER
    is_of_this_machine = any(is_missing(error) or is_bare_system_error(error) for error in fact.cues.errors)
    is_of_this_machine |= bool(re.search(r"\b(?:this|my|the user's) (?:machine|laptop|computer)", fact.text, re.I))
    is_settled = fact.basis != "concluded" and not (fact.unmerged or fact.stale)
    return bool(fact.recurrence) and is_settled and not (is_personal or is_of_this_machine)


def trust(call: Call, request: Trust) -> Trusted:
    require_user(call, "trust")
    team, project = call.store.part(TeamLessons), call.project
    if not (request.revoke or request.yes or trust_of(call.store, project.id)):
        raise ConfirmationNeededError(_question(project))
    set_trust(call.store, project.id, is_trusted=not request.revoke)
    team.rebuild()
    team.follow(project, None)
    if request.revoke:
        return Trusted(is_trusted=False, message="This repository's lessons are not used. `trust` accepts them.")
    take_unseen(call.store, project, team.of(project))  # what the user has just accepted is not announced as new
    count, problems = len(team.of(project)), team.problems(project)
    message = f"This repository's lessons are accepted, and {count:,} apply here. `trust --revoke` ends that."
    return Trusted(is_trusted=True, lessons=count, problems=problems, message=message)


def open_question(store: Store, project: Project) -> str:
    """The trust question for Pi to ask. Empty if it has been answered, or there is nothing to accept."""
    has_folder = (project.root / FOLDER).is_dir() and not is_the_store(store, project)
    is_open = has_folder and trust_of(store, project.id) is None
    return _question(project) if is_open and lesson_paths(project.root)[0] else ""


def _question(project: Project) -> str:
    lessons, broken = read_all(project.root)
    lessons.sort(key=lambda lesson: not lesson.standing)
    lines = [
        f"- {one_line(redact(each.text), 160)}{f' ({each.team.author})' if each.team and each.team.author else ''}"
        for each in lessons[:_SHOWN_IN_QUESTION]
    ]
    lines += [f"- and {len(lessons) - _SHOWN_IN_QUESTION:,} more"] * (len(lessons) > _SHOWN_IN_QUESTION)
    heading = f"{project.name} has {plural(len(lessons), 'team lesson')} in {FOLDER}{':' if lines else '.'}"
    question = "Let your agent be told these, and any that reach the main line later?"
    return "\n".join([heading, *lines, *map(redact, broken[:_SHOWN_IN_QUESTION]), question])
