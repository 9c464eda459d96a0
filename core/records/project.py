"""A project, as seen from one of its folders."""

from pathlib import Path

from .base import GLOBAL, TEAM, Record, hash_id, is_team_owner, scope_owner


class Project(Record):
    id: str
    name: str
    scope: str
    """Where its notes go: a name made from its remote, or else an assigned one."""
    former_scopes: tuple[str, ...] = ()
    """Other scopes whose notes are its own, such as those from before it gained or changed its remote."""
    root: Path
    """The top of this work tree. Other worktrees and clones have their own."""
    in_git: bool = False
    branch: str = ""
    commit: str = ""

    @property
    def scopes(self) -> tuple[str, ...]:
        return (self.scope, *self.former_scopes)

    @property
    def team(self) -> str:
        """The owner of the lessons in this work tree's `.pi/lore/`."""
        return f"{TEAM}{self.id}:{hash_id(str(self.root))[:8]}"

    @property
    def fact_owners(self) -> tuple[str, ...]:
        """The owners whose facts apply in this project."""
        return self.id, GLOBAL, self.team

    def sees(self, owner: str, *, all_projects: bool = False) -> bool:
        """Whether a memory with this owner belongs here: the project's, its team's, its scope's or a global one.

        With `all_projects` any other does too, but for the team lessons of another work tree.
        """
        if is_team_owner(owner):
            return owner == self.team
        scopes = tuple(f"{scope_owner(scope)}/" for scope in self.scopes)
        return all_projects or owner in (self.id, GLOBAL) or f"{owner}/".startswith(scopes)
