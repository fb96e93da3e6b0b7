"""One checkout under measurement: its builds, its benchmarks, and what each round saw of them."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

from perftrack.collect.checkout import Checkout
from perftrack.collect.machine.disk import stop_if_full
from perftrack.collect.rounds.combine import combine, placeholder
from perftrack.collect.runners import commands
from perftrack.collect.runners.digests import Digests
from perftrack.collect.runners.functions import Functions
from perftrack.collect.settings import Settings
from perftrack.collect.worker import discovery
from perftrack.config import FILE_NAME, Command, matches
from perftrack.model import BROKEN, Result

_PYTHON_BUILD = "python-build"


class Task(NamedTuple):
    """What a round does once: a Python benchmark, or a command with all that it prints."""

    name: str
    is_command: bool = False


class Subject:
    def __init__(self, checkout: Checkout, settings: Settings) -> None:
        self.checkout, self.settings = checkout, settings
        root, config = self.root, self.config = checkout.root, checkout.config
        self.offered: list[str] = []
        """Every name that was met, selected or not."""
        self.functions = Functions(checkout, settings)
        self._commands = {command.name: command for command in config.commands}
        self._digests = Digests(root)
        self._failures: list[Result] = []
        self._seen: dict[Task, dict[str, list[Result]]] = {}
        if fault := checkout.fault_for(settings.backend):
            self.functions.files, self._commands = [], {}
            self._failures.append(placeholder(FILE_NAME, "build_error", fault))

    def build(self, say: Callable[[str], None]) -> None:
        """Run each distinct build line once."""
        outcomes: dict[str, str | None] = {}

        def fails(line: str | None, label: str) -> bool:
            if line and line not in outcomes:
                say(f"building: {line}")
                try:
                    commands.build(line, self.checkout)
                    outcomes[line] = None
                except commands.CommandFailed as failure:
                    outcomes[line] = str(failure)
            if message := outcomes.get(line or ""):
                self._failures.append(placeholder(label, "build_error", message))
            return bool(message)

        if fails(self.config.python_build, _PYTHON_BUILD):
            own = discovery.own_files(self.root)
            self.functions.files = [file for file in self.functions.files if file not in own]
        self._commands = {n: c for n, c in self._commands.items() if not fails(c.build, n)}

    def discover(self) -> None:
        self._failures += self.functions.discover()
        self.offered = [*self.functions.entries, *self._commands]
        tasks = [Task(name) for name in self.functions.entries if self.settings.selects(name)]
        self._seen = {task: {} for task in [*tasks, *(Task(n, True) for n in self._commands)]}

    def pending(self, only: Collection[str] | None = None) -> list[Task]:
        """What the next round has to do, for all benchmarks or for some."""
        return [
            task
            for task, seen in self._seen.items()
            if not seen
            or any(
                results[-1].status == "ok" and (only is None or self._stored(task, name) in only)
                for name, results in seen.items()
            )
        ]

    def begin_round(self, tasks: Collection[Task]) -> None:
        self.functions.begin_round([task.name for task in tasks if not task.is_command])

    def perform(self, task: Task) -> list[Result]:
        """Do a task once more, and return what this process saw."""
        if task.is_command:
            results = self._run(task, self._commands[task.name])
        else:
            results = [self.functions.measure(task.name)]
            if results[0].status in BROKEN:
                stop_if_full(results[0].message or "")
        for result in results:
            self._seen[task].setdefault(result.name, []).append(result)
        return results

    def forget_last(self, task: Task) -> None:
        """Drop a process that the other side of a pair has no match for."""
        seen = self._seen.get(task, {})
        for name in [name for name, results in seen.items() if results[-1].status == "ok"]:
            seen[name].pop()
            if not seen[name]:
                del seen[name]

    def results(self, other: "Subject | None" = None) -> list[Result]:
        """The `other` side of a pair gives the names that a failed build or import has hidden."""
        found: dict[str, Result] = {}
        for task, seen in self._seen.items():
            for name, results in seen.items():
                result = replace(combine(results), name=self._stored(task, name))
                if self.config.suite_path is None and self.functions.is_of_suite(name):
                    result = replace(result, details={**result.details, "builtin": True})
                if result.name in found:
                    note = f"another benchmark is named {name}, so its command is named too"
                    result = replace(result, name=f"{task.name}/{name}", warnings=(note,))
                found[result.name] = result
        for failure in filter(self._matters, self._failures):
            hidden = other._names_from(failure.name) if other and failure.details else []
            for name in hidden:
                found.setdefault(name, Result(name, failure.status, message=failure.message))
            if not hidden:
                found[failure.name] = failure
        return list(found.values())

    def unselected_failures(self) -> list[Result]:
        return [failure for failure in self._failures if not self._matters(failure)]

    def unmet_filters(self) -> list[str]:
        covers = self.settings.covers
        return [g for g in self.settings.filters if not any(covers(g, n) for n in self.offered)]

    def close(self) -> None:
        self.functions.close()

    def _stored(self, task: Task, name: str) -> str:
        return name if task.is_command else self.functions.stored_name(name)

    def _names_from(self, label: str) -> list[str]:
        def belongs(task: Task) -> bool:
            if task.is_command:
                return label in (task.name, FILE_NAME)
            built = label == _PYTHON_BUILD and not self.functions.is_of_suite(task.name)
            return built or label in (self.functions.label(task.name), FILE_NAME)

        tasks = filter(belongs, self._seen)
        return [self._stored(task, name) for task in tasks for name in self._seen[task]]

    def _matters(self, failure: Result) -> bool:
        """Whether the filter may cover benchmarks that a failure has hidden."""
        if self.settings.selects(failure.name) or not failure.details.get("placeholder"):
            return self.settings.selects(failure.name)
        for glob in self.settings.filters:
            fixed = re.split(r"[*?\[]", glob)[0]
            unmet = glob in self.unmet_filters()
            if unmet or failure.name.startswith(fixed) or fixed.startswith(f"{failure.name}/"):
                return True
        return False

    def _run(self, task: Task, command: Command) -> list[Result]:
        earlier = self._seen[task]
        try:
            printed = commands.run_once(command, self.checkout, self.settings.timeout)
        except commands.CommandFailed as failure:
            if earlier:
                return [Result(name, failure.status, message=str(failure)) for name in earlier]
            self._failures.append(placeholder(command.name, failure.status, str(failure)))
            printed = []
        if not earlier:
            self.offered += [result.name for result in printed]
        whole = any(matches(glob, command.name) for glob in self.settings.filters)
        results = [result for result in printed if whole or self.settings.selects(result.name)]
        if not results and not earlier:
            del self._seen[task]
        # With no GPU about, whatever a command times is the CPU.
        protocol = None if self.settings.on_gpu else "cpu-command"
        digest = self._digests.of_command()
        return [
            replace(
                result,
                protocol=result.protocol or protocol,
                digest=result.digest or digest,
                details={**result.details, "command": command.name},
            )
            for result in results
        ]
