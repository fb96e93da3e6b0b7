"""A Dask scheduler and workers on loopback, each a process of its own, as the docs start them."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

from tests.projects import wait_for


class Cluster:
    def __init__(self, folder):
        self._folder, self._processes = folder, []
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)

        def address():
            with suppress(OSError, ValueError):
                return json.loads(file.read_text())["address"]

        self.address = wait_for(address)

    def add_worker(self, *flags, core=None, **env):
        """Workers on different cores are different devices. It has joined on return."""
        flags = [self.address, "--nworkers", "1", "--local-directory", ".", *flags]
        worker = self._start("worker", *flags, core=core, env=env)
        wait_for(lambda: "Registered to" in worker.log.read_text())
        return worker

    def kill(self, process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def close(self):
        for process in self._processes:
            if process.returncode is None:
                self.kill(process)

    def _start(self, role, *flags, core=None, env=None):
        home = self._folder / f"{role}{len(self._processes)}"
        home.mkdir()
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with (home / "log").open("wb") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", role, *map(str, flags), *local],
                cwd=home,
                env=os.environ | {"PERFTRACK_LOCK_DIR": str(home)} | (env or {}),
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=None if core is None else lambda: os.sched_setaffinity(0, {core}),
            )
        process.home, process.log = home, home / "log"
        self._processes.append(process)
        return process
