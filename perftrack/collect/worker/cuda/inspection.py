"""What a trace shows of a GPU benchmark: its launches, and which protocol covers all of them."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate
from statistics import median
from typing import Any

from perftrack.collect.worker.cuda.stream import GATE_KERNEL
from perftrack.collect.worker.cuda.timer import DeviceTimer
from perftrack.collect.worker.cuda.trace import Operation, Trace, Tracer, tracer
from perftrack.collect.worker.messages import MARKER_KERNEL, Effort
from perftrack.collect.worker.workload import Workload
from perftrack.profiles import GpuWork, Profile

_WARMUP_SECONDS, _TRACING_SECONDS, _TRACED_CALLS = 0.003, 0.03, 5
_SCALAR_BYTES = 16


def watch_first_call(workload: Workload) -> list[Operation]:
    """The list is filled when the first call is made."""
    operations: list[Operation] = []

    def traced() -> Any:
        if not (tracing := tracer()):
            return workload.run()
        with tracing.tracing() as trace:
            output = workload.run()
        operations.extend(trace.operations)
        return output

    workload.first_call = traced
    return operations


def inspect(workload: Workload, effort: Effort, first_call: list[Operation]) -> None:
    """Fills the workload's details and traits."""
    session = workload.devices.cuda
    workload.channel.stage("tracing")
    workload.calls.reset()
    launches, workload.machine_code = session.describe(workload.run)
    workload.details = {**launches, **workload.details}
    if not (tracing := tracer()):
        workload.warnings.append("CUPTI cannot trace here, so work on other streams may be missed")
        return
    workload.calls.reset()
    with tracing.tracing() as call:
        workload.run()
    later = _kernels(call.operations)
    if later.total() > launches.get("launches", 0):
        # The others came from a CUDA graph, so the digest is not of all the machine code.
        workload.details.pop("code", None)
    if once := [name for name in _kernels(first_call) if name not in later]:
        workload.details["first_call_only"] = once
    workload.trace = _time_each(workload, tracing)
    timer = workload.device_timer(workload.calls, effort.cold, events_only=False)
    # JAX waits on a thread of its own, which a trace does not show.
    workload.details["host_waits"] = len(call.waits) or int(timer.waits)
    covered = _is_covered(workload, timer, tracing)
    workload.traits = replace(workload.traits, events_only=not covered)
    if not covered:
        workload.details["other_streams"] = True


def _time_each(workload: Workload, tracing: Tracer) -> Profile:
    """The median of each figure over a few calls, which the clock has had time to rise for."""
    workload.seconds(min(100, round(_WARMUP_SECONDS / workload.last_call_seconds)))
    traces: list[Trace] = []
    end = time.perf_counter() + _TRACING_SECONDS
    while not traces or (len(traces) < _TRACED_CALLS and time.perf_counter() < end):
        workload.calls.reset()
        with tracing.tracing() as trace:
            workload.run()
        traces.append(trace)
    works = []
    for name in dict.fromkeys(each.name for trace in traces for each in trace.operations):
        calls = [[each for each in trace.operations if each.name == name] for trace in traces]
        seconds = median(sum(each.end - each.start for each in own) for own in calls) / 1e9
        work = GpuWork(name=name, launches=median(map(len, calls)), seconds=seconds)
        if any(each.kind != "kernel" for own in calls for each in own):
            work["bytes"] = median(sum(each.size for each in own) for own in calls)
        works += [work] * bool(work["launches"])
    gaps = median(_idle_nanoseconds(trace.operations) for trace in traces) / 1e9
    return Profile(gpu=works, gaps=gaps, waits=median(len(trace.waits) for trace in traces))


def _idle_nanoseconds(operations: list[Operation]) -> int:
    busy_until = accumulate((each.end for each in operations), max)
    return sum(
        max(0, each.start - until) for each, until in zip(operations[1:], busy_until, strict=False)
    )


def _is_covered(workload: Workload, timer: DeviceTimer, tracing: Tracer) -> bool:
    session = workload.devices.cuda
    if timer.way == "events":
        return True
    if timer.way == "graph":
        # What runs during a capture has escaped it, and is missing from the graph.
        workload.calls.reset()
        with tracing.tracing() as escaped:
            timer.capture_again()
        return not escaped.operations
    if workload.jax_on_gpu:
        workload.calls.reset()
        with tracing.tracing() as timed:
            timer.queue_one_call()
        operations = timed.operations
        return _is_between_gate_and_marker(operations) and not any(map(_is_transfer, operations))
    with tracing.tracing() as marks:
        session.stream.drain_launches()
    workload.calls.reset()
    with tracing.tracing() as queued, session.stream.current():
        workload.run()
    # Events on our stream wait for that stream and for the default one.
    return {each.stream for each in queued.operations} <= {each.stream for each in marks.operations}


def _is_between_gate_and_marker(operations: list[Operation]) -> bool:
    """JAX has many streams, so only the times show which work the timing stream waited for."""
    gate, *others = operations
    last = max(others, key=lambda each: each.end)
    return (gate.name, last.name) == (GATE_KERNEL, MARKER_KERNEL) and gate.end <= others[0].start


def _is_transfer(operation: Operation) -> bool:
    """JAX makes these from another thread, so one may fall inside the timing by chance."""
    return operation.kind == "copy" and "host" in operation.name and operation.size > _SCALAR_BYTES


def _kernels(operations: Iterable[Operation]) -> Counter[str]:
    return Counter(operation.name for operation in operations if operation.kind == "kernel")
