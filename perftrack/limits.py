"""How large a run, and the JSON that it comes from, may be."""

from perftrack.errors import PerftrackError
from perftrack.model import Run

MAX_NAME = 100_000  # characters; demangled C++ kernels reach a few thousand
MAX_RESULTS = 250_000  # in one run
MAX_METRICS = 1000  # of one result
# Parsed, a list or an object takes some 70 bytes and any other value some 30, however short it is.
MAX_JSON_CONTAINERS = 8_000_000
MAX_JSON_VALUES = 32_000_000


def check_run(run: Run) -> None:
    if len(run.results) > MAX_RESULTS:
        raise too_many_results()
    for result in run.results:
        check_name(result.name)
        if len(result.metrics) > MAX_METRICS:
            raise too_many_metrics(result.name)


def check_name(name: str) -> None:
    if not 0 < len(name) <= MAX_NAME:
        raise PerftrackError(f"a benchmark's name must have 1 to {MAX_NAME:,} characters")


def too_many_results() -> PerftrackError:
    return PerftrackError(f"there are more than the limit of {MAX_RESULTS:,} benchmarks")


def too_many_metrics(name: str) -> PerftrackError:
    return PerftrackError(f"{name[:80]!r} has more than the limit of {MAX_METRICS:,} metrics")


def check_json(text: str) -> None:
    """Refuse JSON that would take gigabytes to parse. Counting its punctuation is quick."""
    if len(text) <= MAX_JSON_CONTAINERS:
        return
    if text.count("{") + text.count("[") > MAX_JSON_CONTAINERS:
        limit = f"{MAX_JSON_CONTAINERS:,} lists and objects"
    elif text.count(",") > MAX_JSON_VALUES:
        limit = f"{MAX_JSON_VALUES:,} values"
    else:
        return
    raise PerftrackError(f"the JSON has more than the limit of {limit}")
