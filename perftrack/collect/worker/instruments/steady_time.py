"""`time`: the median of warm samples, on the device's own clock. Also the vendor's time."""

from dataclasses import replace
from typing import Any

from perftrack.benchmark import Call
from perftrack.collect.worker import threads, timing
from perftrack.collect.worker.messages import SLOW_STAGE, Effort
from perftrack.collect.worker.workload import Workload
from perftrack.model import FIRST_CALL, TIME, VENDOR_TIME, Metric

_GPU_SHARE = 0.6  # device timers are steadier, and need less of the sampling time


def measure(workload: Workload, effort: Effort) -> dict[str, Metric]:
    case, channel = workload.case, workload.channel
    seconds = effort.seconds * (_GPU_SHARE if workload.on_gpu else 1)
    # The last call counts towards a stated warm-up, which spares a slow benchmark one more.
    stated = case.warmup is not None and not workload.on_gpu
    warmup = timing.WARMUP_SECONDS if case.warmup is None else case.warmup
    left = warmup - workload.last_call_seconds * stated
    channel.stage("the warm-up")
    if not workload.on_gpu:
        threads.let_threads_sleep()
    timer = workload.timer(effort)
    workload.protocol = timer.protocol
    early = timing.warm_up(timer, left, channel.beat)
    channel.stage("timing")
    patience = max(10 * warmup, 3 * seconds)
    samples, steady = timing.steady_samples(timer, seconds, patience, channel.beat)
    workload.traits = replace(workload.traits, slow_start=(early or 0) > 1.03 * min(samples))
    found = {TIME: samples}
    if effort.baselines and (case.baseline or case.baselines):
        found |= _beside_vendor(workload, effort, timer, seconds, warmup)
    metrics = {name: timing.as_metric(own) for name, own in found.items()}
    extra: dict[str, Any] = {} if steady else {"steady": False}
    if not workload.on_gpu:  # there it is mostly the loading of kernels
        extra[FIRST_CALL] = timing.rounded(workload.first_call_seconds or 0.0)
    return metrics | {TIME: replace(metrics[TIME], extra=extra)}


def _beside_vendor(
    workload: Workload, effort: Effort, timer: timing.Timer, seconds: float, warmup: float
) -> dict[str, list[float]]:
    from perftrack.collect.worker.baselines import fastest_vendor  # it needs NumPy

    def finish(call: Call) -> Any:
        workload.calls.reset()
        return workload.finish(call)

    channel, verifier = workload.channel, workload.verifier
    channel.stage("the baseline", SLOW_STAGE, in_baseline=True)
    vendor = fastest_vendor(
        workload.case,
        lambda call: workload.timer(effort, call),
        finish,
        verifier.expected if verifier and not verifier.in_place else None,
        workload.warnings,
    )
    workload.devices.synchronize()
    found = {}
    if vendor:
        timing.warm_up(vendor.timer, warmup, channel.beat)
        ours, theirs = timing.alternate([timer, vendor.timer], seconds, channel.beat)
        found = {TIME: ours, VENDOR_TIME: theirs}
        workload.details["vendor"] = vendor.name
        if vendor.timer.protocol != timer.protocol:
            ways = f"{vendor.timer.protocol}, and the benchmark by {timer.protocol}"
            workload.warnings.append(f"the baseline had to be timed by {ways}")
    channel.stage("timing")
    return found
