"""Check /proc and /sys for causes of noise in CPU timings."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from perftrack.collect.machine.facts import allowed_cores
from perftrack.kernels.cpu.cores import usable_cores
from perftrack.workflows.setup.doctor.diagnosis import Diagnosis

_WATCH_SECONDS = 0.5
_BUSY_SHARE, _STOLEN_SHARE = 0.2, 0.02
_LEAST_MEMORY_KIB = 1 << 20
_CPU = "sys/devices/system/cpu"
_PAIRED = "compare with `perftrack run --against`, which puts both sides under the same noise"


def examine_noise(
    root: Path = Path("/"), wait: Callable[[float], None] = time.sleep
) -> Iterator[Diagnosis]:
    cores = allowed_cores()
    yield from _other_load(root, cores, wait)
    yield from _clocks(root, cores)
    if (quota := usable_cores()) < len(cores):
        text = f"a quota allows {quota} of {len(cores)} cores, and stalls threads that pass it"
        remedy = "give the container whole cores (docker --cpuset-cpus) in place of a quota"
        yield Diagnosis("noise", text, "warning", remedy)
    memory = dict(line.split()[:2] for line in _read(root / "proc/meminfo").splitlines())
    if (free := int(memory.get("MemAvailable:", _LEAST_MEMORY_KIB))) < _LEAST_MEMORY_KIB:
        yield Diagnosis("noise", f"only {free >> 10} MiB of memory is free", "warning", "free some")
    for supply in sorted(root.glob("sys/class/power_supply/BAT*")):
        if _read(supply / "status") == "Discharging":
            yield Diagnosis("noise", "the machine is on its battery", "warning", "plug it in")
            break
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "CUDA_LAUNCH_BLOCKING", "LD_PRELOAD"):
        if value := os.environ.get(name):
            text = f"{name}={value} is inherited by benchmarks"
            yield Diagnosis("noise", text, "note", "unset it, or keep it the same for every run")


def _other_load(
    root: Path, cores: Sequence[int], wait: Callable[[float], None]
) -> Iterator[Diagnosis]:
    before = _ticks(root, cores)
    wait(_WATCH_SECONDS)
    spent = [new - old for old, new in zip(before, _ticks(root, cores), strict=False)]
    if not (total := sum(spent)):
        return
    idle, stolen = sum(spent[3:5]), sum(spent[7:])
    if (busy := (total - idle - stolen) / total) > _BUSY_SHARE:
        text = f"other programs keep the cores {busy:.0%} busy"
        yield Diagnosis("noise", text, "warning", f"stop them, or {_PAIRED}")
    if stolen / total > _STOLEN_SHARE:
        text = f"the hypervisor takes {stolen / total:.0%} of the cores' time"
        yield Diagnosis("noise", text, "warning", f"use a dedicated host, or {_PAIRED}")
    elif "hypervisor" in _read(root / "proc/cpuinfo").split():
        yield Diagnosis("noise", "this is a virtual machine, with neighbours", "note", _PAIRED)


def _ticks(root: Path, cores: Sequence[int]) -> list[int]:
    """User, nice, system, idle, waiting, interrupts, soft interrupts and stolen."""
    names = {f"cpu{core}" for core in cores}
    rows = [line.split() for line in _read(root / "proc/stat").splitlines()]
    counts = [map(int, row[1:9]) for row in rows if row and row[0] in names]
    return [sum(column) for column in zip(*counts, strict=True)]


def _clocks(root: Path, cores: Sequence[int]) -> Iterator[Diagnosis]:
    cpu = root / _CPU
    governors = {_read(cpu / f"cpu{core}/cpufreq/scaling_governor") for core in cores}
    if varying := sorted(governors - {"", "performance"}):
        text = f"the CPU's clock follows its load (governor {varying[0]})"
        remedy = "as root: cpupower frequency-set --governor performance"
        yield Diagnosis("noise", text, "warning", remedy)
    for switch, on, off in (("intel_pstate/no_turbo", "0", "1"), ("cpufreq/boost", "1", "0")):
        if _read(cpu / switch) == on:
            text = "turbo is on, so the CPU's clock varies with its temperature"
            yield Diagnosis("noise", text, "warning", f"as root: echo {off} > /{_CPU}/{switch}")
            break
    if _read(cpu / "smt/active") == "1":
        text = "two threads share each core, so one can slow the other"
        remedy = f"keep the machine idle, or as root: echo off > /{_CPU}/smt/control"
        yield Diagnosis("noise", text, "note", remedy)


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
