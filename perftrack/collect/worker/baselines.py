"""Choosing the fastest way in which a vendor library does a benchmark's work."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median
from typing import Any

from perftrack.benchmark import Call, Case, Skip
from perftrack.collect.worker.outputs import Mismatch, relative_error
from perftrack.collect.worker.threads import let_threads_sleep
from perftrack.collect.worker.timing import Timer, take_samples, warm_up

_TRIAL_SECONDS = 0.015
_LENIENCE = 10  # a vendor's Winograd or FFT is less exact than a direct kernel, and still fair


@dataclass(frozen=True)
class Vendor:
    name: str
    timer: Timer


def fastest_vendor(
    case: Case,
    make_timer: Callable[[Call], Timer],
    finish: Callable[[Call], Any],
    expected: Any,
    warnings: list[str],
) -> Vendor | None:
    """The fastest way whose output is right. `finish` makes one call and waits for it."""
    trials = []
    for name, call in _ways(case, warnings).items():
        try:
            error = _error(finish(call), expected)
            timer = make_timer(call)
            let_threads_sleep()
            warm_up(timer, _TRIAL_SECONDS)
            seconds = median(take_samples(timer, _TRIAL_SECONDS))
        except Exception as problem:
            warnings.append(f"the baseline {name} was left out: {_reason(problem)}")
            continue
        wrong = not error <= _LENIENCE * case.tolerance
        if wrong:
            warnings.append(f"the baseline {name} differs from the reference by {error:.3g}")
        trials.append((wrong, seconds, Vendor(name, timer)))
    return min(trials, key=lambda trial: trial[:2])[2] if trials else None


def _ways(case: Case, warnings: list[str]) -> Mapping[str, Call]:
    ways = {"baseline": case.baseline} if case.baseline else {}
    try:
        return {**ways, **case.baselines()} if case.baselines else ways
    except Exception as problem:
        warnings.append(f"no baseline: {_reason(problem)}")
        return ways


def _error(output: Any, expected: Any) -> float:
    """Zero where nothing can be said, as for an output in another layout."""
    try:
        return 0.0 if expected is None else relative_error(output, expected)
    except Mismatch:
        return 0.0


def _reason(problem: Exception) -> str:
    if isinstance(problem, ModuleNotFoundError) and problem.name == "torch":
        beside = "beside the extra cuda12, add 'cuda-bindings<13' to that"
        return f"PyTorch is not installed; get it with: pip install torch ({beside})"
    torch = sys.modules.get("torch")
    if torch and "cupy" in sys.modules and torch.version.cuda and not torch.cuda.is_available():
        return f"PyTorch is for CUDA {torch.version.cuda}, and sees no GPU; run `perftrack doctor`"
    text = str(problem).strip().partition("\n")[0]
    return text if isinstance(problem, Skip) else f"{type(problem).__name__}: {text}"
