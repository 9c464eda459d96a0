"""Translating between this store's project ids and the scopes and remotes that other machines know them by."""

import uuid

from ...core.records.base import GLOBAL, scope_owner
from ...core.records.project import Project
from ..store import Store
from .names import checked_scope


class Owners:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._scopes = {project.id: project.scope for project in store.projects.all()}
        sql = "SELECT substr(alias, 8), project_id FROM project_aliases WHERE alias LIKE 'remote:%' ORDER BY alias"
        self._by_remote: dict[str, str] = {row[0]: row[1] for row in store.database.rows(sql) if row[0][:1] != "/"}

    def describe(self, owner: str) -> tuple[str, str]:
        """The scope and the remote."""
        scope = "" if owner == GLOBAL else self._scopes.get(owner, owner.removeprefix("scope:"))
        remotes = [remote for remote, project_id in self._by_remote.items() if project_id == owner]
        return scope, next((remote for remote in remotes if remote.endswith(f"/{scope}")), "".join(remotes[:1]))

    def find(self, scope: str, remote: str) -> str:
        """A project with a remote is registered ahead of its first clone. One without is known by scope alone."""
        scope = checked_scope(scope)
        if not scope:
            return GLOBAL
        if remote:
            return self._by_remote.get(remote) or self._register(scope, remote)
        return next((owner for owner, known in self._scopes.items() if known == scope), scope_owner(scope))

    def _register(self, scope: str, remote: str) -> str:
        projects, alias = self._store.projects, f"remote:{remote}"
        nowhere = self._store.paths.home / "not-cloned" / scope
        with self._store.database.write():
            project_id = projects.with_alias(alias) or uuid.uuid4().hex[:16]
            projects.add(Project(id=project_id, name=scope.rpartition("/")[2], scope=scope, root=nowhere), [alias])
        self._scopes[project_id], self._by_remote[remote] = scope, project_id
        return project_id
