import os

import pytest

from tests.support.lore import git

NAMES = [
    *("a.log", "keep.log", "top.py", "#x", "!y", "sp ace", "m1.py", "mx.py", "abcab", "logs"),
    *("src/a.log", "src/top.py", "src/gen/x.py", "src/gen/keep.py", "src/deep/er/z.py", "src/deep/er/a.log"),
    *("doc/a/b/c.txt", "doc/c.txt", "data/keep.py", "src/logs/x.py"),
]


@pytest.fixture(autouse=True)
def keywords_only(lore):
    lore.configure("[code]\nvectors = false\n")


def found(lore):
    return {hit.path for hit in lore.run("code", query="needle", limit=200).results}


@pytest.mark.parametrize(
    ("outer", "inner"),
    [
        ("*.log\n!keep.log\n/top.py\n", "!deep/\n"),
        ("*.log\r\ndata/\r\n!data/keep.py\r\nlogs/\r\n", "!a.log\ngen/*\n!gen/keep.py\n"),
        ("*\n!*/\n!*.py\n", "/top.py\n"),
        ("\ufeffdoc/**/c.txt\n**/er\n\\#x\n\\!y\nsp\\ ace  \n", "gen/**\n"),
        ("m[0-9].py\nm[!0-9].p?\n*a*b\n[\n[z-a]\n# top.py\n", "[a-z].py\n"),
        ("m[[:digit:]].py\n[![:alnum:]]?\n[[:nothing:]]*\ndoc[!a]c.txt\n", "[[:lower:]_].log\n[\\]\\t]op.py\n"),
        ("/*\n!/src\n!/doc/\n*.log\n!src/deep\ndoc/**/\n", "/gen/\n!/gen\n/**/*\n!**/*/\n!**/*.py\n"),
    ],
)
def test_ignore_rules_agree_with_git(lore, project, write, outer, inner):
    write(dict.fromkeys(NAMES, "needle\n"))
    assert found(lore) == set(NAMES)
    write({".gitignore": outer, "src/.gitignore": inner, ".git/info/exclude": "z.py\n"})
    listed = git(project, "ls-files", "-z", "--others", "--exclude-standard").split("\0")
    assert found(lore) == set(listed) & set(NAMES)


def test_what_is_always_skipped(lore, project, tmp_path, write):
    skipped = ["node_modules/a/i.js", "dist/a.js", ".env", ".env.local", "a/server.pem", "id_rsa", "a.min.js", "e/a.py"]
    write(dict.fromkeys(skipped, "needle\n") | {".gitignore": "!*\n", "e/pyvenv.cfg": "", "kept.py": "needle\n"})
    write({"image.dat": b"needle\0\0\0\xff", "packed.js": "needle();" * 500, "huge.txt": "needle here\n" * 50_000})
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "a.py").write_text("needle\n")
    (project / "linked").symlink_to(tmp_path / "outside")
    (project / "linked.py").symlink_to(tmp_path / "outside" / "a.py")
    (project / "harmless.txt").symlink_to(project / ".env")
    assert found(lore) == {"kept.py"}


def test_a_folder_named_like_build_output_is_searched_once_git_tracks_it(lore, project, write):
    source = ["a/b/c/own.py", "tools/build/steps.py", "vendor/lib/own.py"]
    write(dict.fromkeys([*source, "build/copy.py", "node_modules/a/i.js"], "def needle(): pass\n"))
    assert found(lore) == {"a/b/c/own.py"}
    git(project, "add", "tools", "vendor", "node_modules")
    write({"tools/build/new.py": "def needle(): pass\n"})
    assert found(lore) == {*source, "tools/build/new.py"}
    assert lore.run("code", query="needle").results[-1].path == "vendor/lib/own.py"
    lore.configure("[code]\nvectors = false\nmax_files = 1\n")
    assert found(lore) == {"a/b/c/own.py"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_files_saved_on_windows_keep_their_lines(lore, write, encoding):
    write({"menu.py": "import os\r\n\r\ndef needle():\r\n    return 'café'\r\n".encode(encoding)})
    [hit] = lore.run("code", query="needle").results
    assert (hit.symbol, hit.start_line, hit.snippet) == ("needle", 3, "3: def needle():\n4: return 'café'")


def test_a_project_over_the_limit_says_that_it_is_partial(lore, write):
    write({f"f{number}.py": "needle\n" for number in range(5)})
    lore.configure('[code]\nvectors = false\nmax_files = 2\nignore = ["f0.py"]\n')
    reply = lore.run("code", query="needle")
    assert {hit.path for hit in reply.results} == {"f1.py", "f2.py"}
    assert reply.partial
    assert "code.max_files" in reply.note


def test_files_are_listed_on_a_system_that_cannot_open_a_folder(lore, write, monkeypatch):
    monkeypatch.setattr(os, "supports_dir_fd", set())
    write({"src/a.py": "needle = 1", "src/b.py": "needle = 2", "src/.gitignore": "b.py"})
    assert found(lore) == {"src/a.py"}
