"""What a trace shows of a GPU benchmark: its launches, and which protocol covers all of them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from perftrack.collect.worker.cuda.trace import Operation, Tracer, tracer
from perftrack.collect.worker.messages import Effort
from perftrack.collect.worker.workload import Workload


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
    workload.details = {**session.describe(workload.run), **workload.details}
    if not (tracing := tracer()):
        workload.warnings.append("CUPTI cannot trace here, so work on other streams may be missed")
        return
    workload.calls.reset()
    with tracing.tracing() as call:
        workload.run()
    later = _kernels(call.operations)
    workload.details["host_waits"] = len(call.waits)
    if once := [name for name in _kernels(first_call) if name not in later]:
        workload.details["first_call_only"] = once
    covered = _is_covered(workload, effort, tracing, call.operations)
    workload.traits = replace(workload.traits, events_only=not covered)
    if not covered:
        workload.details["other_streams"] = True


def _is_covered(workload: Workload, effort: Effort, tracing: Tracer, call: list[Operation]) -> bool:
    session = workload.devices.cuda
    timer = session.timer(
        workload.run, workload.case.reset and workload.calls.reset, effort.cold, events_only=False
    )
    if timer.way == "events":
        return True
    with tracing.tracing() as marks:
        session.stream.drain_launches()
    workload.calls.reset()
    with tracing.tracing() as timed:
        timer.launch_one()
    if timer.way == "queued":
        # Events on our stream wait for that stream and for the default one.
        return {each.stream for each in timed.operations} <= {m.stream for m in marks.operations}
    # A graph may copy and fill with kernels of its own, so those are only counted.
    return _kernels(call) <= _kernels(timed.operations) and len(call) <= len(timed.operations)


def _kernels(operations: Iterable[Operation]) -> Counter[str]:
    return Counter(operation.name for operation in operations if operation.kind == "kernel")
