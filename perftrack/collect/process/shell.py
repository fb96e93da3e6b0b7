"""Running a team's shell lines in a checkout: builds, and commands that are measured."""

import os
import subprocess
from typing import IO

from perftrack.collect.checkout import Checkout
from perftrack.collect.machine.disk import stop_if_full
from perftrack.collect.process.child import Child, ending
from perftrack.collect.process.supervisor import worker_environment
from perftrack.collect.worker.imports import own_paths
from perftrack.model import Status

_BUILD_SECONDS = 3600.0


class CommandFailed(Exception):
    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


def build(line: str, checkout: Checkout) -> str | None:
    """Why it failed, if it did."""
    try:
        run(line, checkout, _BUILD_SECONDS)
    except CommandFailed as failure:
        return str(failure)
    return None


def run(line: str, checkout: Checkout, timeout: float, stdout: IO[bytes] | None = None) -> None:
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
