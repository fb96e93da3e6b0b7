"""The kernel views, from each benchmark's newest result: roofline, ladders, vendor and tuning."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

from perftrack.analysis import figures
from perftrack.model import TIME, VENDOR_TIME, Result
from perftrack.report.dashboard.names import group_of, natural
from perftrack.report.dashboard.site import ResultInRun, Site
from perftrack.report.wording import clip, one_line

Record = dict[str, Any]

_LADDER_STEP = re.compile(r"((?:.*/)?ladder/.*)/(\d+-[^/]+)")
_SUITE_SHAPE = re.compile(r"((?:cuda|cpu)/[^/]+/[^/]+/[^/]+)/([^/@]+)")


@dataclass(frozen=True, slots=True)
class KernelViews:
    """Of one testbed. Records are plain data, for the tables and the charts alike."""

    testbed: str
    sources: Sequence[str]  # the commits or runs that the results are from
    roofline: Sequence[Record]
    ladders: Mapping[str, Sequence[Record]]
    vendor: Sequence[Record]
    vendor_geomean: float | None
    tuning: Sequence[Record]


def views(site: Site) -> list[KernelViews]:
    """Only of testbeds that have something to show."""
    retired = {(t.testbed, t.name) for t in site.tracks if t.primary and t.retired}
    with_vendor = {
        (each.run.testbed.name, each.result.name): each
        for each in site.newest
        if _positive(figures.vendor_ratio(each.result))
    }
    tuned = {
        (each.run.testbed.name, each.result.name): each.result
        for each in site.newest
        if each.result.details.get("trials")
    }
    testbeds: dict[str, list[ResultInRun]] = defaultdict(list)
    for key in sorted(site.latest, key=lambda key: (key[0], natural(key[1]))):
        testbeds[key[0]].append(site.latest[key])
    found = []
    for testbed, everything in testbeds.items():
        current = [
            each
            for each in everything
            if (testbed, each.result.name) not in retired and _time(each.result)
        ]
        results = [each.result for each in current]
        compared = [
            with_vendor[k].result for r in results if (k := (testbed, r.name)) in with_vendor
        ]
        vendor = _vendor(site, compared)
        tasks = [_task(result) for key, result in tuned.items() if key[0] == testbed]
        own = KernelViews(
            one_line(testbed),
            list(dict.fromkeys(map(_source, current))),
            [point for result in results if (point := _roofline_point(site, result))],
            _ladders(site, results),
            vendor,
            geometric_mean(shape["ratio"] for shape in vendor) if vendor else None,
            sorted(filter(None, tasks), key=lambda task: -(task["best"] or 0)),
        )
        if own.roofline or own.ladders or own.vendor or own.tuning:
            found.append(own)
    return sorted(found, key=lambda own: -len(own.roofline) - len(own.vendor))


def _positive(value: Any) -> float | None:
    known = figures.number(value)
    return known if known and known > 1e-300 and math.isfinite(known) else None


def _time(result: Result) -> float | None:
    time = result.metrics.get(TIME)
    return _positive(time.value) if time and result.status == "ok" else None


def _source(measured: ResultInRun) -> str:
    run = measured.run
    return run.commit[:7] if run.commit and not run.dirty else f"run {(run.id or '')[:8]}"


def _record(site: Site, result: Result) -> Record:
    return {
        "name": one_line(result.name),
        "group": one_line(group_of(result.name)),
        "url": site.pages.get(result.name),
        "time": _time(result),
        "flops": _positive(figures.rate(result, "flops")),
    }


def _roofline_point(site: Site, result: Result) -> Record | None:
    record, traffic = _record(site, result), _positive(figures.rate(result, "bytes"))
    if not (record["flops"] and traffic and _positive(record["flops"] / traffic)):
        return None
    roofline = figures.roofline_of(result)
    return record | {
        "bytes": traffic,
        "intensity": record["flops"] / traffic,
        "precision": clip(one_line(str(result.details.get("precision") or "")), 20),
        "bound": clip(one_line(str(roofline.get("bound") or "")), 20),
        **{key: _positive(roofline.get(key)) for key in ("share", "peak_flops", "peak_bytes")},
    }


def _ladders(site: Site, results: Sequence[Result]) -> dict[str, list[Record]]:
    ladders: dict[str, list[Record]] = defaultdict(list)
    for result in results:
        if named := _LADDER_STEP.fullmatch(result.name):
            steps, step = ladders[one_line(named[1])], _record(site, result)
            step["step"] = one_line(named[2])
            step["gain"] = _positive(steps[-1]["time"] / step["time"]) if steps else None
            steps.append(step)
    return dict(ladders)


def _vendor(site: Site, results: Sequence[Result]) -> list[Record]:
    """A shape of the suite scores by its fastest algorithm."""
    shapes: dict[str, Record] = {}
    for result in results:
        named = _SUITE_SHAPE.fullmatch(result.name)
        record: Record = _record(site, result) | {
            "shape": one_line(named[1] if named else result.name),
            "algorithm": one_line(named[2]) if named else "",
            "ratio": figures.vendor_ratio(result),
            "vendor_time": result.metrics[VENDOR_TIME].value,
            "vendor": clip(one_line(str(result.details.get("vendor") or "")), 80),
        }
        known = shapes.get(record["shape"])
        if record["time"] and (known is None or record["time"] < known["time"]):
            shapes[record["shape"]] = record
    reach = max([math.log(2), *(abs(math.log(each["ratio"])) for each in shapes.values())])
    for record in shapes.values():
        record["bar"] = math.log(record["ratio"]) / reach
    return sorted(shapes.values(), key=lambda record: -record["ratio"])


def _task(result: Result) -> Record | None:
    """A trial is [its number, its time or None, the best time so far or None, its error]."""
    trials: list[list[Any]] = []
    best, best_at, first = None, None, None
    for position, trial in enumerate(figures.records(result.details.get("trials"))):
        index, time = figures.number(trial.get("index")), _positive(trial.get("time"))
        at = position if index is None else int(index)
        if time and (best is None or time < best):
            best, best_at, first = time, at, first or time
        trials.append([at, time, best, clip(one_line(str(trial.get("error") or "")), 200)])
    if not trials:
        return None
    return {
        "name": one_line(result.name),
        "trials": trials,
        "failed": sum(bool(trial[3]) for trial in trials),
        "best": best,
        "best_at": best_at,
        "gain": _positive(first / best) if first and best else None,
    }
