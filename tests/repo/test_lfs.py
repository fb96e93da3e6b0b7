"""Every checkout that is measured has the real content of its Git LFS files."""

import pytest

from perftrack.repo import GitError, Repository, snapshot
from tests.projects import command_project
from tests.repo.lfs_server import serving_lfs


@pytest.fixture
def server(repo, git_lfs):
    """`repo` then has only a pointer to the file `time`, as a clone that skipped the download."""
    with serving_lfs() as server:
        files = {".gitattributes": "time filter=lfs -text\n", "time": server.add("10")}
        repo.commit(files | {".lfsconfig": f"[lfs]\nurl = {server.url}/lfs\n"})
        repo.git("remote", "add", "origin", f"{server.url}/repo.git")
        yield server


def test_a_checkout_of_pointers_is_filled_before_it_is_compared(repo, server):
    repo.git("lfs", "install", "--local", "--skip-smudge")
    repo.commit(command_project('echo "a,$(wc -c < time),ms"'))
    repo.commit({"README": "new"})
    assert "only a Git LFS pointer" in repo.perftrack("doctor").stdout
    rows = repo.perftrack("run", "--against", "HEAD~1", "--json").json()["rows"]
    assert [row["ratio"] for row in rows if row["metric"] == "time"] == [1]
    assert ((repo.path / "time").read_text(), repo.git("status", "--porcelain")) == ("10", "")


def test_a_worktree_and_a_cluster_get_the_content_of_a_submodule_too(
    repo, server, make_repo, tmp_path
):
    outer = make_repo("outer")
    outer.git("-c", "protocol.file.allow=always", "submodule", "add", repo.path, "inner")
    for place, path in ((repo, "time"), (outer, "inner/time")):
        commit, found = place.commit(), Repository(place.path)
        with found.worktree(commit) as root:
            assert (root / path).read_text() == "10"
        snapshot.of_commit(found, commit).unpack(unpacked := tmp_path / place.path.name)
        assert (unpacked / path).read_text() == "10"
        assert Repository(unpacked).uncommitted() == []


def test_content_that_cannot_be_fetched_is_an_error_unless_it_is_excluded(repo, server):
    server.password = "wanted"
    with pytest.raises(GitError, match=r"LFS files of \w+ cannot be fetched(?s:.*)fetchexclude"):
        Repository(repo.path).worktree("HEAD").__enter__()
    repo.git("config", "lfs.fetchexclude", "time")
    with Repository(repo.path).worktree("HEAD") as root:
        assert (root / "time").read_text().startswith("version ")
