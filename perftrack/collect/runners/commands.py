"""The `[[command]]` tables of perftrack.toml: programs that print their own timings."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace

from perftrack.collect.checkout import Checkout
from perftrack.collect.process import shell
from perftrack.collect.process.shell import CommandFailed
from perftrack.collect.runners.runner import Build, Runner
from perftrack.config import Command, Pattern, matches
from perftrack.errors import PerftrackError
from perftrack.model import BROKEN, Result, placeholder

RUN_SECONDS = 600.0


class CommandRunner(Runner):
    """A command's results are known only once it has run, so the filter applies to its output."""

    def prepare(self, build: Build) -> None:
        self._commands = {
            c.name: c for c in self.checkout.config.commands if build(c.build, c.name)
        }
        self._printed: dict[str, list[str]] = {}

    def discover(self, say: Callable[[str], None]) -> list[Result]:
        self.tasks, self.offered = list(self._commands), list(self._commands)
        return []

    def measure(self, task: str) -> list[Result]:
        try:
            printed = run_once(self._commands[task], self.checkout, self.settings.timeout)
        except CommandFailed as failure:
            status, message = failure.status, str(failure)
            known = [Result(name, status, message=message) for name in self._printed.get(task, ())]
            return known or [placeholder(task, status, message)]
        whole = any(matches(glob, task) for glob in self.settings.filters)
        results = [result for result in printed if whole or self.settings.selects(result.name)]
        if task not in self._printed:
            self.offered += [result.name for result in printed]
            self._printed[task] = [result.name for result in results]
        # With no GPU about, whatever a command times is the CPU.
        protocol = None if self.settings.on_gpu else "cpu-command"
        digest = self.digests.of_command()
        return [
            replace(
                result,
                protocol=result.protocol or protocol,
                digest=result.digest or digest,
                details={**result.details, "command": task},
            )
            for result in results
        ]


def run_once(command: Command, checkout: Checkout, timeout: float | None) -> list[Result]:
    """The results that one execution prints."""
    with tempfile.TemporaryFile() as output:
        failure = None
        try:
            shell.run(command.run, checkout, command.timeout or timeout or RUN_SECONDS, output)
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
        command.format,
        command.unit,
        command.better,
        tuple(patterns),
        whole=whole,
        keys=command.keys,
    )
    results = {
        result.name: replace(result, warnings=(*result.warnings, *run.warnings))
        for run in read_bytes(printed, label, options)
        for result in run.results
    }
    if not results:
        raise PerftrackError(f"{label} holds no results")
    return list(results.values())
