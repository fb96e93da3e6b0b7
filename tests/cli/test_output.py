"""What a command prints goes to a pipe that may close, and to a log that obeys commands."""

import json
import os
import re

import pytest

from tests.projects import command_project

ORDERS = "first\n::error::second\n  ::add-mask::x\nand ##[warning]third"


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["--json"], 0), (["--check"], 1)])
def test_a_reader_that_stops_early_does_not_change_the_exit_status(folder, flags, status):
    folder.write({"a.log": "x: 1 ms\n", "b.log": "x: 9 ms\n"})
    reading, writing = os.pipe()
    os.close(reading)
    with folder.start("diff", "a.log", "b.log", *flags, stdout=writing) as process:
        os.close(writing)
        assert "Broken" not in process.communicate()[1]
    assert process.returncode == status


def test_a_benchmarks_message_gives_github_actions_no_command(repo):
    repo.commit(command_project("cat orders >&2; exit 1") | {"orders": ORDERS})
    actions = {"GITHUB_ACTIONS": "true"}
    shown = repo.perftrack("run", "--processes", "1", env=actions, status=1).output
    printed = repo.perftrack("show", "HEAD", "--json", env=actions).stdout
    assert "error::second" in shown
    assert not re.search(r"(?m)^\s*::|##\[", shown + printed)
    assert ORDERS in json.loads(printed)[0]["results"][0]["message"]
