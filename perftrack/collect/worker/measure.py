"""One benchmark in one process: check it, apply each instrument, and check it again."""

import time
from typing import cast

from perftrack.collect.worker.instruments import INSTRUMENTS
from perftrack.collect.worker.messages import SLOW_STAGE, Effort, Measured
from perftrack.collect.worker.workload import Workload
from perftrack.model import TIME, Details, Metric, Result


def measure(workload: Workload, effort: Effort) -> Measured:
    case, devices, details = workload.case, workload.devices, workload.details
    start = time.perf_counter()
    workload.start(effort.check)
    check_seconds = time.perf_counter() - start
    if workload.on_gpu and effort.describe:
        details |= {**devices.cuda.describe(case.run), **details}
    metrics: dict[str, Metric] = {}
    for name in effort.instruments:
        metrics |= INSTRUMENTS[name](workload, effort)
    if verifier := workload.verifier:
        workload.channel.stage("the check after timing", SLOW_STAGE if verifier.in_place else 2)
        verifier.after_timing()
        details |= {"error": verifier.error, "tolerance": case.tolerance}
    devices.synchronize()
    if case.precision:
        details["precision"] = case.precision
    if workload.on_gpu and (roofline := devices.cuda.roofline(case, metrics[TIME].value)):
        details["roofline"] = roofline
    work = {"flops": case.flops, "bytes": case.bytes}
    result = Result(
        workload.name,
        metrics=metrics,
        protocol=workload.protocol,
        work={key: float(amount) for key, amount in work.items() if amount},
        details=cast(Details, details),
        warnings=tuple(workload.warnings),
    )
    return Measured(result, check_seconds)
