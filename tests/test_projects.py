import shutil

from tests.support.lore import git


def repository(folder, remote=None):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "start")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


def test_worktrees_subfolders_and_clones_are_one_project(lore, tmp_path):
    main = repository(tmp_path / "main", "git@example.com:Acme/shop.git")
    clone = repository(tmp_path / "clone", "https://user:pw@example.com/acme/shop")
    git(main, "worktree", "add", "-b", "topic", str(tmp_path / "topic"))
    (main / "src").mkdir()
    projects = [lore.store.projects.of(folder) for folder in (main, main / "src", tmp_path / "topic", clone)]
    assert len({project.id for project in projects}) == 1
    assert [project.branch for project in projects] == ["main", "main", "topic", "main"]
    assert projects[0].scope == "acme/shop"


def test_folders_that_share_a_name_or_a_root_commit_stay_apart(lore, tmp_path):
    first = repository(tmp_path / "a" / "api")
    second = shutil.copytree(first, tmp_path / "b" / "api")
    one, two = lore.store.projects.of(first), lore.store.projects.of(second)
    assert one.id != two.id
    assert (one.scope, two.scope) == ("local/api", "local/api-2")


def test_a_project_survives_git_init_a_move_and_a_new_remote(lore, project, tmp_path):
    before = lore.store.projects.of(project)
    assert lore.store.projects.of(repository(project)).id == before.id
    moved = project.rename(tmp_path / "moved")
    assert lore.store.projects.of(moved).id == before.id
    git(moved, "remote", "add", "origin", "ssh://git@example.com:22/acme/shop.git")
    after = lore.store.projects.of(moved)
    assert (after.id, after.scope) == (before.id, "acme/shop")
    assert after.sees("scope:local/shop")
    assert not after.sees("scope:acme/shop-admin")


def test_another_repository_at_an_old_path_is_another_project(lore, project):
    old = lore.store.projects.of(repository(project, "https://example.com/acme/old"))
    shutil.rmtree(project)
    assert lore.store.projects.of(project).id == old.id
    assert lore.store.projects.of(repository(project, "https://example.com/acme/new")).id != old.id


def test_the_commit_is_read_from_packed_refs_too(lore, project):
    git(repository(project), "pack-refs", "--all")
    assert lore.store.projects.of(project).commit == git(project, "rev-parse", "HEAD")
