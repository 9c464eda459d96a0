"""The user's answer to whether a repository's lessons may reach their agent."""

from ..store import Store


def trust_keys(store: Store, project_id: str) -> list[str]:
    """Where the answers are kept: one for the project, and one for each that was merged into it."""
    return [f"team_trust:{each}" for each in (project_id, *store.projects.aliases(project_id, "merged"))]


def trust_of(store: Store, project_id: str) -> bool | None:
    """None until the user has answered, and again after a merge with a project that had another answer."""
    answers = {store.database.state(key) for key in trust_keys(store, project_id)}
    return answers.pop() if len(answers) == 1 else None


def set_trust(store: Store, project_id: str, *, is_trusted: bool) -> None:
    for key in trust_keys(store, project_id):
        store.database.set_state(key, is_trusted)
