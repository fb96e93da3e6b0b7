"""The real command line, in a process that is forked with its imports done.

Importing takes most of a short command's life. It would take most of the tests' time, and a kill at
a random moment would seldom meet a command at work.
"""

import atexit
import json
import multiprocessing
import os
import pkgutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__, "tests.preloaded"])


@dataclass
class Finished:
    returncode: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr

    def json(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not strict JSON")

        return json.loads(self.stdout, parse_constant=refuse)

    def checked(self, status):
        """It must have exited with `status` (None takes any) and printed no traceback."""
        assert "\nTraceback (most recent call last)" not in "\n" + self.stderr, self.output
        assert status is None or self.returncode == status, self.output
        return self


class Forked:
    """`constants` gives new values to some of the program's, by their full names."""

    def __init__(self, cwd, *args, env, input="", constants=None):
        self._logs = tempfile.TemporaryDirectory()
        Path(self._logs.name, "0").write_text(input, "utf-8")
        arguments = list(map(str, args))
        settings = (cwd, arguments, env, constants or {}, self._logs.name)
        self.process = _CONTEXT.Process(target=_main, args=settings)
        self.process.start()

    def finish(self, status=0):
        return self.wait().checked(status)

    def wait(self):
        try:
            self.process.join()
        finally:
            self.process.kill()
        with self._logs as logs:
            paths = (Path(logs, name) for name in "12")
            texts = [path.read_text("utf-8", "replace") if path.exists() else "" for path in paths]
        return Finished(self.process.exitcode, *texts)


def _main(cwd, args, env, constants, logs):
    from perftrack.cli import main

    os.setsid()
    for descriptor in (1, 2):
        os.dup2(os.open(f"{logs}/{descriptor}", os.O_WRONLY | os.O_CREAT), descriptor)
    sys.stdin = Path(logs, "0").open(encoding="utf-8")  # noqa: SIM115
    os.dup2(sys.stdin.fileno(), 0)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path[:0] = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    tempfile.tempdir = None
    for name, value in constants.items():
        module, _, constant = name.rpartition(".")
        assert hasattr(pkgutil.resolve_name(module), constant)
        setattr(pkgutil.resolve_name(module), constant, value)
    sys.argv = ["perftrack", *args]
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # multiprocessing would skip them
