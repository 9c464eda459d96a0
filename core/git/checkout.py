"""The repository that a folder is in, and how it is tied to other work trees."""

import os
from dataclasses import dataclass
from pathlib import Path

from . import queries
from .layout import git_dir_of, is_folder, is_work_tree, linked_git_dir, project_root, read_link
from .remotes import remote_name


@dataclass(frozen=True)
class Checkout:
    root: Path
    git_dir: Path | None = None
    common_dir: Path | None = None
    """Shared by all worktrees of one repository."""

    def remote(self) -> str:
        """`host/owner/name`, the same over SSH and HTTPS; a path for a local remote; empty for none."""
        urls = self._urls()
        name = min(urls, key=lambda name: (name != "origin", name == "upstream"), default="")
        return remote_name(urls[name], self.main()) if name else ""

    def has_only_upstream(self) -> bool:
        return list(self._urls()) == ["upstream"]

    def _urls(self) -> dict[str, str]:
        return queries.remote_urls(self.root, self.common_dir) if self.common_dir else {}

    def main(self) -> Path:
        """The work tree that a linked one was made from, or its bare repository. For a submodule, its parent's."""
        if self.common_dir is None:
            return self.root
        parts = self.common_dir.parts
        return Path(*parts[: parts.index(".git")]) if ".git" in parts else self.common_dir

    def worktrees(self) -> list[Path]:
        """The linked worktrees. Git lists a deleted one until it is pruned."""
        links = self.common_dir.glob("worktrees/*/gitdir") if self.common_dir else ()
        return [(link.parent / target).resolve().parent for link in links if (target := read_link(link))]

    def identity(self) -> str:
        """Tells this repository from every other, and stays the same when its folder moves within a disk."""
        if self.common_dir is None:
            return ""
        # An inode number is reused after a delete, so it goes with the time of a file that git writes only once.
        written_once = self.common_dir / "description"
        try:
            born = written_once.stat().st_mtime_ns if written_once.exists() else self.common_dir
            return f"{self.common_dir.stat().st_ino}:{born}"
        except OSError:
            return ""

    def head(self) -> tuple[str, str]:
        """The branch and the commit, either of which may be empty."""
        if self.git_dir is None or self.common_dir is None:
            return "", ""
        return queries.head(self.root, self.git_dir, self.common_dir)

    def trunk_refs(self) -> list[str]:
        """The refs that work is merged into."""
        return queries.trunk_refs(self.root, self.common_dir) if self.common_dir else []

    def main_line(self) -> list[str]:
        """The commits at the tips of the default branch, here and on the remote. With no remote, any branch will do."""
        names = [ref.removeprefix("refs/heads/").removeprefix("refs/remotes/origin/") for ref in self.trunk_refs()]
        if not names or self.common_dir is None:
            return [] if self._urls() else list(filter(None, self.head()[1:]))
        return queries.tips(self.root, self.common_dir, (f"refs/remotes/origin/{names[0]}", f"refs/heads/{names[0]}"))

    def is_side_branch(self, branch: str) -> bool:
        refs = self.trunk_refs() if branch else []
        return bool(refs) and not {f"refs/heads/{branch}", f"refs/remotes/origin/{branch}"} & set(refs)


def checkout_of(folder: Path) -> Checkout:
    folder = folder.resolve()
    if not is_folder(folder):
        return Checkout(folder)
    root = project_root(folder)
    git_dir = git_dir_of(root) if is_work_tree(root) else None
    return Checkout(root, git_dir, git_dir and (git_dir / read_link(git_dir / "commondir")).resolve())


def is_tracked_folder(folder: Path) -> bool:
    """Whether the repository around `folder` tracks anything in it."""
    around = checkout_of(folder.parent)
    if around.git_dir is None:
        return False
    path = (folder.parent.resolve() / folder.name).relative_to(around.root)
    return path.as_posix() in queries.tracked_folders(around.root, around.git_dir)


def repositories_under(folder: Path, depth: int) -> list[Checkout]:
    """The outermost repositories, bare or not."""
    if is_work_tree(folder):
        return [checkout_of(folder)]
    if is_folder(folder / "objects") and is_folder(folder / "refs"):
        return [Checkout(folder, folder, folder)]
    names: list[str] = next(os.walk(folder), ("", list[str]()))[1] if depth else []
    return [found for name in names for found in repositories_under(folder / name, depth - 1)]


def places_of(folder: Path) -> list[Path]:
    """Where `folder` would be in the main work tree, for each linked work tree that it lies in."""
    places: list[Path] = []
    for root in (folder, *folder.parents):
        if git_dir := linked_git_dir(root):
            # Git's own layout stands in for `commondir` once the main repository has moved or gone.
            common = read_link(git_dir / "commondir") or ("../.." if git_dir.parent.name == "worktrees" else "")
            main = Checkout(root, git_dir, (git_dir / common).resolve()).main()
            is_submodule = not common and root.is_relative_to(main)
            places += [] if is_submodule else [main / folder.relative_to(root)]
    return places
