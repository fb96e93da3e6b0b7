import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from perftrack.repo import GitError, Repository


@pytest.mark.parametrize("algorithm", ["sha1", "sha256"])
def test_history_in_a_folder_with_an_awkward_name(make_repo, algorithm):
    made = make_repo("dépôt de test", f"--object-format={algorithm}")
    first = made.commit({"é a/log.txt": "1"}, "Première", date="2024-02-01T00:00:00Z")
    made.git("tag", "-a", "v1", "-m", "v1")
    made.git("switch", "-c", "side")
    side = made.commit({"side": ""}, "Side\n\nPerftrack-Accept: gemm/*")
    made.git("switch", "main")
    second = made.commit({"é a/log.txt": "2\n"}, "Dated earlier", date="2020-01-01T00:00:00Z")
    made.git("merge", "side", "-m", "Merge")
    repo = Repository.find(made.path / "é a")

    history = repo.first_parents("HEAD")
    assert [commit.subject for commit in history] == ["Première", "Dated earlier", "Merge"]
    assert (history[0].hash, history[0].tags) == (first, ("v1",))
    assert repo.first_parents("HEAD", limit=2) == repo.between("v1", "HEAD") == history[1:]
    assert repo.resolve("v1") == repo.resolve(first[:8]) == repo.merge_base(side, second) == first
    assert repo.trailers(first, "HEAD", "Perftrack-Accept") == ["gemm/*"]
    assert [commit.hash for commit in repo.file_history("é a")] == [first, second]
    assert repo.read_files(second, made.path / "é a") == {"é a/log.txt": b"2\n"}
    assert "+2" in repo.source_diff(first, second)
    assert [repo.is_branch(rev) for rev in ("side", "v1", "HEAD", "side~1")] == [True] + 3 * [False]
    with repo.worktree("v1") as tree:
        assert (tree / "é a/log.txt").read_text() == "1"
    assert not tree.exists()


def test_an_empty_repository_and_none_at_all(repo, tmp_path):
    empty = Repository.find(repo.path)
    assert (empty.head(), empty.branch(), empty.first_parents()) == (None, "main", [])
    assert Repository.find(tmp_path) is None


@pytest.mark.parametrize("rev", ["--all", "--output=x", "-1", "", "^HEAD", "HEAD..HEAD", "0" * 40])
def test_what_is_no_commit_resolves_to_nothing(repo, rev):
    repo.commit()
    found = Repository(repo.path)
    assert found.resolve(rev) is None
    assert (found.between(rev, "HEAD"), found.source_diff(rev, "HEAD")) == ([], "")
    with pytest.raises(GitError, match="not a commit"):
        found.worktree(rev)
    assert not found.uncommitted() and not (repo.path / "x").exists()


def test_shallow_detached_and_rewritten(repo, tmp_path):
    old = repo.commit({"a": "1"})
    tip = repo.commit({"a": "2"})
    clone = repo.clone(tmp_path / "clone", "--depth=1")
    clone.git("switch", "--detach")
    shallow = Repository(clone.path)
    assert shallow.is_shallow() and shallow.branch() is None and shallow.resolve(old) is None
    assert shallow.remote_url("origin") == repo.path.as_uri()
    with shallow.worktree("HEAD") as tree:
        assert (tree / "a").read_text() == "2"
    repo.git("commit", "--amend", "-m", "Rewritten")
    assert tip not in [commit.hash for commit in Repository(repo.path).first_parents()]
    assert Repository(repo.path).merge_base(tip, "HEAD") == old


def test_sources_make_a_tree_dirty_and_products_do_not(repo):
    repo.commit({"data.txt": "1"})
    found = Repository(repo.path)
    repo.write({"run.json": "{}", "report.html": "", "bench": "", "__pycache__/a.pyc": ""})
    assert not found.uncommitted()
    repo.write({"benchmarks/bench_new.py": "", "data.txt": "2"})
    assert sorted(found.uncommitted()) == ["benchmarks/bench_new.py", "data.txt"]


def test_nested_submodules_are_checked_out_without_their_remotes(make_repo):
    leaf, library, top = make_repo("leaf"), make_repo("library"), make_repo("top")
    local = ("-c", "protocol.file.allow=always", "submodule")
    leaf.commit({"leaf.h": "leaf"})
    library.git(*local, "add", leaf.path, "inner")
    library.commit({"lib.h": "old"})
    top.git(*local, "add", library.path, "third party")
    top.git(*local, "update", "--init", "--recursive")
    old = top.commit()
    library.commit({"lib.h": "new"})
    top.git(*local, "update", "--remote")
    top.commit()
    shutil.rmtree(library.path)
    shutil.rmtree(leaf.path)

    with Repository(top.path).worktree(old) as tree:
        assert (tree / "third party/lib.h").read_text() == "old"
        assert (tree / "third party/inner/leaf.h").read_text() == "leaf"
    assert (top.path / "third party/lib.h").read_text() == "new"
    assert top.git("status", "--porcelain") == ""


def test_from_a_linked_worktree_without_running_hooks(repo, tmp_path):
    old = repo.commit({"a": "1"})
    repo.commit({"a": "2"})
    repo.git("worktree", "add", "-b", "other", tmp_path / "linked")
    repo.write({".git/hooks/post-checkout": "#!/bin/sh\ntouch hooked\n"})
    (repo.path / ".git/hooks/post-checkout").chmod(0o755)
    linked = Repository.find(tmp_path / "linked")
    assert linked.branch() == "other"
    with linked.worktree(old) as tree:
        assert sorted(path.name for path in tree.iterdir()) == [".git", "a"]
    assert len(repo.git("worktree", "list").splitlines()) == 2


def test_only_a_killed_owners_worktree_is_swept(repo, tmp_path):
    repo.commit({"a": "1"})
    repo.git("worktree", "add", "--detach", tmp_path / "unmounted")
    shutil.rmtree(tmp_path / "unmounted")
    holder = (
        "import pathlib, perftrack.repo as r\n"
        "with r.Repository(pathlib.Path.cwd()).worktree('HEAD') as t: print(t, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", holder], cwd=repo.path, **pipes) as owner:
        tree = Path(owner.stdout.readline().strip())
        Repository(repo.path).sweep_worktrees()
        assert (tree / "a").exists()
        owner.kill()
    Repository(repo.path).sweep_worktrees()
    assert not tree.exists()
    listed = repo.git("worktree", "list")
    assert "unmounted" in listed and tree.name not in listed
