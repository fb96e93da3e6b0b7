"""A team's shell commands: builds, and programs that print their own timings."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from typing import IO

from perftrack.collect.checkout import Checkout
from perftrack.collect.machine.disk import stop_if_full
from perftrack.collect.process.child import Child, ending
from perftrack.collect.process.supervisor import worker_environment
from perftrack.collect.worker.imports import own_paths
from perftrack.config import Command, Pattern
from perftrack.errors import PerftrackError
from perftrack.model import BROKEN, Result, Status

BUILD_SECONDS = 3600.0
RUN_SECONDS = 600.0


class CommandFailed(Exception):
    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


def build(line: str, checkout: Checkout) -> None:
    try:
        _shell(line, checkout, BUILD_SECONDS)
    except CommandFailed as failure:
        raise CommandFailed("build_error", str(failure)) from None


def run_once(command: Command, checkout: Checkout, timeout: float | None) -> list[Result]:
    """The results that one execution prints."""
    with tempfile.TemporaryFile() as output:
        failure = None
        try:
            _shell(command.run, checkout, command.timeout or timeout or RUN_SECONDS, output)
        except CommandFailed as caught:
            failure = caught
        output.seek(0)
        printed = output.read()
    try:
        results = _read(printed, command, checkout.config.patterns, whole=not failure)
    except PerftrackError as error:
        last = printed[-1000:].decode(errors="replace").strip()
        shown = f"\nIt printed:\n{last}" if last else ""
        if failure:
            raise CommandFailed(failure.status, f"{failure}{shown}") from None
        raise CommandFailed("crashed", f"{error}{shown}") from None
    # A program may exit 1 because of a failure that it has itself reported.
    if failure and not (failure.status == "crashed" and any(r.status in BROKEN for r in results)):
        raise failure
    return results


def _read(
    printed: bytes, command: Command, patterns: Sequence[Pattern], whole: bool
) -> list[Result]:
    from perftrack.collect.formats import ReadOptions, read_bytes

    label = f"the output of `{command.run}`"
    options = ReadOptions(
        command.format, command.unit, command.better, tuple(patterns), whole=whole
    )
    results = {
        result.name: replace(result, warnings=(*result.warnings, *run.warnings))
        for run in read_bytes(printed, label, options)
        for result in run.results
    }
    if not results:
        raise PerftrackError(f"{label} holds no results")
    return list(results.values())


def _shell(line: str, checkout: Checkout, timeout: float, stdout: IO[bytes] | None = None) -> None:
    child = Child(["/bin/sh", "-c", line], checkout.root, _environment(checkout), stdout=stdout)
    try:
        waited = 0.0
        while waited < timeout:
            try:
                code = child.process.wait(0.25)
            except subprocess.TimeoutExpired:
                waited += 0.25
                child.bound_output()
                continue
            stop_if_full(child.output() if code else "")
            if code == 0:
                return
            raise CommandFailed("crashed", f"`{line}` {ending(code)}\n{child.output()}".rstrip())
        cause = f"`{line}` was stopped after {timeout:g} s; if it is only slow, raise its `timeout`"
        raise CommandFailed("timeout", f"{cause}\n{child.output()}".rstrip())
    finally:
        child.close()


def _environment(checkout: Checkout) -> dict[str, str]:
    """In a worktree, a Python script must not import the user's checkout, installed editable."""
    env = worker_environment() | {"PYTHONDONTWRITEBYTECODE": "1"}
    if checkout.root != checkout.home:
        paths = [*map(str, own_paths(checkout.root, checkout.home)), env.get("PYTHONPATH")]
        env["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    return env
