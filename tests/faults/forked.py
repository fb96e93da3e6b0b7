"""The real command line, in a process that is forked with its imports done.

Importing takes most of a short command's life, so a kill at a random moment would seldom meet it
at work.
"""

import multiprocessing
import os
import pkgutil
import sys
import tempfile
from pathlib import Path

from tests.conftest import Finished

_WORKFLOWS = (
    "measure.backfill",
    "review.dashboard",
    "setup.doctor.examination",
    "exchange.importing",
    "measure.paired",
    "exchange.sync",
)
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [__name__, "git", "alembic.command", "psycopg", "sqlalchemy.dialects.postgresql"]
    + ["perftrack.cli.app", "perftrack.report.terminal.run", "perftrack.report.terminal.diff"]
    + [f"perftrack.workflows.{name}" for name in _WORKFLOWS]
)


class Forked:
    """`constants` gives new values to some of the program's, by their full names."""

    def __init__(self, cwd, *args, env=None, constants=None):
        self._logs = tempfile.TemporaryDirectory()
        settings = (cwd, args, os.environ | (env or {}), constants or {}, self._logs.name)
        self.process = _CONTEXT.Process(target=_main, args=settings)
        self.process.start()

    def finish(self, status=0):
        """It must exit with `status` (None takes any) and print no traceback."""
        try:
            self.process.join()
        finally:
            self.process.kill()
        with self._logs as logs:
            paths = (Path(logs, name) for name in "12")
            texts = [path.read_text(errors="replace") if path.exists() else "" for path in paths]
        done = Finished(self.process.exitcode, *texts)
        assert "\nTraceback (most recent call last)" not in "\n" + done.stderr, done.output
        assert status is None or done.returncode == status, done.output
        return done


def perftrack(folder, *args, status=0, **settings):
    return Forked(folder.path, *args, **settings).finish(status)


def _main(cwd, args, env, constants, logs):
    from perftrack.cli import main

    os.setsid()
    for descriptor in (1, 2):
        os.dup2(os.open(f"{logs}/{descriptor}", os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    for name, value in constants.items():
        module, _, constant = name.rpartition(".")
        assert hasattr(pkgutil.resolve_name(module), constant)
        setattr(pkgutil.resolve_name(module), constant, value)
    sys.argv = ["perftrack", *map(str, args)]
    main()
