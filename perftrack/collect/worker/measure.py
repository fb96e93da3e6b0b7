"""One benchmark in one process: set it up, check it, warm it up, time it, check it again."""

import inspect
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from perftrack.benchmark import BuildError, Call, Case, Skip
from perftrack.collect.settings import Effort
from perftrack.collect.worker import timing
from perftrack.collect.worker.baselines import fastest_vendor
from perftrack.collect.worker.cuda.arrays import on_device
from perftrack.collect.worker.devices import Devices
from perftrack.collect.worker.outputs import buffers
from perftrack.collect.worker.server import SLOW_STAGE, Channel
from perftrack.collect.worker.verify import Verifier, Wrong
from perftrack.model import TIME, VENDOR_TIME, Details, Metric, Result

_GPU_SHARE = 0.6  # device timers are steadier, and need less of the sampling time
_MESSAGE_CHARACTERS = 6000


def observe(
    name: str, setup: Callable[[], Case | Call], effort: Effort, devices: Devices, channel: Channel
) -> Result:
    """The result of one process, whatever the benchmark raises.

    After a GPU fault `channel.last` is set, so that the supervisor replaces this process.
    """
    try:
        channel.stage("set-up", SLOW_STAGE)
        result = _Observation(_as_case(setup()), effort, devices, channel).result(name)
    except BaseException as problem:  # a benchmark may even call sys.exit
        result = failure(name, problem)
        channel.last = _is_gpu_fault(problem)
    channel.last = channel.last or not devices.release()
    return result


def failure(name: str, problem: BaseException) -> Result:
    """The result of a benchmark that raised."""
    message = str(problem)
    if isinstance(problem, Skip):
        return Result(name, "skipped", message=message or "skipped by its set-up")
    if isinstance(problem, Wrong):
        return Result(name, "wrong", message=message)
    if isinstance(problem, BuildError):
        return Result(name, "build_error", message=message[:_MESSAGE_CHARACTERS])
    kind = type(problem).__name__
    frames = traceback.extract_tb(problem.__traceback__)
    own = (str(Path(__file__).parents[1]), "<frozen ")
    trace = traceback.format_list([frame for frame in frames if not frame.filename.startswith(own)])
    text = f"{kind}: {message}"[:_MESSAGE_CHARACTERS] + "\n" + "".join(trace[-6:])
    # CuPy, Triton and cffi each have an exception of their own for code that does not compile.
    compiling = "Compil" in kind or isinstance(problem, SyntaxError | ImportError)
    return Result(name, "build_error" if compiling else "crashed", message=text.rstrip())


def _as_case(made: Case | Call) -> Case:
    if isinstance(made, Case):
        return made
    if not callable(made):
        got = type(made).__name__
        raise TypeError(f"a benchmark must return the function to time or a Case, not {got}")
    return Case(made)


def _metric(samples: list[float]) -> Metric:
    """Digits past the sixth are noise, and would double the size of every stored run."""
    return Metric.from_samples([[float(f"{sample:.6g}") for sample in samples]])


def _is_gpu_fault(problem: BaseException) -> bool:
    """A fault in a set-up comes before there is a session to ask."""
    return any(mark in str(problem) for mark in ("cudaError", "CUDA error", "CUDA_ERROR"))


class _Observation:
    def __init__(self, case: Case, effort: Effort, devices: Devices, channel: Channel) -> None:
        self.case, self.effort, self.devices, self.channel = case, effort, devices, channel
        self.on_gpu = False
        self.details: dict[str, Any] = dict(case.details)
        self.warnings: list[str] = []
        self.last_call_seconds = 0.0

    def result(self, name: str) -> Result:
        case = self.case
        if case.device == "cuda":
            self._use_gpu()
        verifier = self._first_calls()
        if self.on_gpu and self.effort.describe:
            self.details = {**self.devices.cuda.describe(case.run), **self.details}
        protocol, metrics = self._time(verifier)
        if verifier:
            self.channel.stage("the check after timing", SLOW_STAGE if verifier.in_place else 2)
            verifier.after_timing()
            self.details |= {"error": verifier.error, "tolerance": case.tolerance}
        self.devices.synchronize()
        if case.precision:
            self.details["precision"] = case.precision
        if self.on_gpu and (roofline := self.devices.cuda.roofline(case, metrics[TIME].value)):
            self.details["roofline"] = roofline
        work = {"flops": case.flops, "bytes": case.bytes}
        return Result(
            name,
            metrics=metrics,
            protocol=protocol,
            work={key: float(amount) for key, amount in work.items() if amount},
            details=cast(Details, self.details),
            warnings=tuple(self.warnings),
        )

    def _first_calls(self) -> Verifier | None:
        case = self.case
        if not (case.reference and self.effort.check):
            self.channel.stage("the first call")
            self._finish(case.run)
            return None
        self.channel.stage("the reference", SLOW_STAGE)
        start = time.perf_counter()
        reference = case.reference
        verifier = Verifier(
            lambda: self._finish(case.run), lambda: self._wait(reference()), case.tolerance
        )
        self.channel.stage("the first call")
        verifier.before_timing()
        self.channel.send({"check_seconds": time.perf_counter() - start})
        return verifier

    def _finish(self, call: Call) -> Any:
        """Make one call and wait for it."""
        self.devices.synchronize()
        start = time.perf_counter()
        output = call()
        if inspect.iscoroutine(output) or inspect.isgenerator(output) or inspect.isasyncgen(output):
            raise TypeError(
                f"it returns a lazy {type(output).__name__}, whose work would not be timed; "
                "finish that inside, as with list() or asyncio.run()"
            )
        # A clock on the host would time only the launch.
        if call is self.case.run and not self.on_gpu and any(map(on_device, buffers(output))):
            self._use_gpu()
        self._wait(output)
        self.last_call_seconds = time.perf_counter() - start
        self.channel.beat()
        return output

    def _wait(self, output: Any) -> Any:
        self.devices.synchronize()
        return output

    def _use_gpu(self) -> None:
        self.on_gpu = True
        self.channel.stage("the start of CUDA", SLOW_STAGE, on_gpu=True)
        self.devices.cuda.synchronize()

    def _timer(self, call: Call) -> timing.Timer:
        return self.devices.timer(call, self.on_gpu, self.effort.cold)

    def _time(self, verifier: Verifier | None) -> tuple[str, dict[str, Metric]]:
        case, beat = self.case, self.channel.beat
        seconds = self.effort.seconds * (_GPU_SHARE if self.on_gpu else 1)
        # The last call counts towards a stated warm-up, which spares a slow benchmark one more.
        stated = case.warmup is not None and not self.on_gpu
        warmup = timing.WARMUP_SECONDS if case.warmup is None else case.warmup
        left = warmup - self.last_call_seconds * stated
        self.channel.stage("the warm-up")
        if not self.on_gpu:
            timing.let_threads_sleep()
        timer = self._timer(case.run)
        timing.warm_up(timer, left, beat)
        self.channel.stage("timing")
        samples, steady = timing.steady_samples(timer, seconds, max(10 * warmup, 3 * seconds), beat)
        if not steady:
            self.warnings.append("it was still getting faster when timed; raise Case(warmup=)")
        metrics = {TIME: samples}
        if self.effort.baselines and (case.baseline or case.baselines):
            metrics |= self._beside_vendor(timer, verifier, seconds, warmup)
        return timer.protocol, {key: _metric(own) for key, own in metrics.items()}

    def _beside_vendor(
        self, timer: timing.Timer, verifier: Verifier | None, seconds: float, warmup: float
    ) -> dict[str, list[float]]:
        self.channel.stage("the baseline", SLOW_STAGE, in_baseline=True)
        expected = verifier.expected if verifier and not verifier.in_place else None
        vendor = fastest_vendor(self.case, self._timer, self._finish, expected, self.warnings)
        self.devices.synchronize()
        found = {}
        if vendor:
            timing.warm_up(vendor.timer, warmup, self.channel.beat)
            ours, theirs = timing.take_turns([timer, vendor.timer], seconds, self.channel.beat)
            found = {TIME: ours, VENDOR_TIME: theirs}
            self.details["vendor"] = vendor.name
            if vendor.timer.protocol != timer.protocol:
                ways = f"{vendor.timer.protocol}, and the benchmark by {timer.protocol}"
                self.warnings.append(f"the baseline had to be timed by {ways}")
        self.channel.send({"in_baseline": False})
        return found
