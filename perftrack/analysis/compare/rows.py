"""Two runs in, a verdict for every metric of every benchmark out."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from perftrack.analysis.comparability import why_incomparable
from perftrack.analysis.compare.comparison import Comparison, Row, Verdict
from perftrack.analysis.compare.differences import with_differences
from perftrack.analysis.compare.estimate import across_suite
from perftrack.analysis.compare.machine_shift import (
    discount_machine,
    environment_differences,
    toolchain,
)
from perftrack.analysis.compare.verdict import Evidence, judge, weigh
from perftrack.analysis.figures import implausible
from perftrack.analysis.history.series import Series
from perftrack.analysis.noise import history_noise
from perftrack.analysis.notes import Note, NoteKind, note
from perftrack.config import matches
from perftrack.model import BROKEN, COLD_SUFFIX, TIME, VENDOR_TIME, Metric, Result, Run
from perftrack.store.points import entry_of
from perftrack.units import conversion

# The rounds after which a pair is judged. The false alarm rate is divided equally among them.
LOOKS = (6, 10, 16, 26, 40)
HISTORY_RUNS = 40

_ORDER = ("broken", "regressed", "missing", "notable", "improved", "fixed", "incomparable")
_ORDER_OF_REST = ("removed", "added", "inconclusive", "unchanged")


def compare(
    base: Run,
    head: Run,
    *,
    history: Sequence[Series] = (),
    limits: Mapping[str, float] | None = None,
    accepted: Sequence[str] = (),
    paired: Collection[str] | None = None,
    across_testbeds: bool = False,
) -> Comparison:
    """Compare two runs.

    `history` leads up to the base. `limits` maps a GLOB to the fraction by which it may get worse,
    and `accepted` holds the GLOBs of waived rows. `paired` names the benchmarks that were measured
    in interleaved rounds: by default all of them, if the runs share a pair.
    """
    if paired is None:
        is_pair = base.pair is not None and base.pair == head.pair
        paired = {result.name for result in head.results} if is_pair else ()
    same_testbed = base.testbed.name == head.testbed.name
    barrier = None
    if not same_testbed and not across_testbeds:
        barrier = note(NoteKind.OTHER_TESTBED, base=base.testbed.name, head=head.testbed.name)

    past = {(series.name, series.metric): series for series in history}
    rows: list[Row] = []
    weighed: list[Evidence] = []
    for row in _line_up(base, head, barrier):
        if row.verdict != "inconclusive":
            rows.append(row)
            continue
        noise = None
        series = past.get((row.name, row.metric))
        assert row.base_result is not None
        if series and not why_incomparable(series.entry, entry_of(row.base_result, row.metric)):
            values = series.values[-HISTORY_RUNS:] * (conversion(series.entry.unit, row.unit) or 1)
            noise = history_noise(values, series.errors[-HISTORY_RUNS:])
            commits = [series.commits[at] for at in series.positions[-HISTORY_RUNS:]]
            row = replace(row, history=tuple(zip(commits, values.tolist(), strict=True)))
        looks = len(LOOKS) if row.name in paired else None
        weighed.append(weigh(row, noise, limit_for(row.name, limits or {}), looks))

    tested = [evidence for evidence in weighed if evidence.estimate]
    chances = across_suite([e.p_value() for e in tested], [e.risk() for e in tested])
    judged = list(map(judge, tested, chances))
    judged += [judge(evidence, 1.0) for evidence in weighed if not evidence.estimate]

    apart, shift = [row for row in judged if row.name not in paired], None
    if same_testbed:
        apart, shift = discount_machine(apart, base, head)
    rows += apart + [row for row in judged if row.name in paired]
    environment = environment_differences(base.environment, head.environment)
    rows = [_waive(with_differences(row, toolchain(environment)), accepted) for row in rows]
    return Comparison(
        base,
        head,
        tuple(sorted(rows, key=_worst_first)),
        paired=bool(paired) and not apart,
        environment=environment,
        shift=shift,
        warnings=tuple(dict.fromkeys(base.warnings + head.warnings)),
    )


def limit_for(name: str, limits: Mapping[str, float]) -> float | None:
    """Of the GLOBs that match, the one with the most literal characters wins; then the last."""
    globs = [glob for glob in reversed(list(limits)) if matches(glob, name)]
    if not globs:
        return None
    return limits[max(globs, key=lambda g: (g == name, len(g) - g.count("*") - g.count("?")))]


def _line_up(base: Run, head: Run, barrier: Note | None) -> Iterator[Row]:
    """Rows that have two values to judge come out as `inconclusive`; the rest are final."""
    before = {result.name: result for result in base.results}
    after = {result.name: result for result in head.results}
    cold_or_warm = {name.endswith(COLD_SUFFIX) for name in after} or {True, False}
    for name in after | before:
        old, new = before.get(name), after.get(name)
        if old and new and old.status == new.status == "ok":
            for metric in _metrics(new, old):
                yield _both_ran(old, new, metric, barrier)
            continue
        verdict, notes = _by_status(old, new)
        missing = False
        if verdict == "removed" and old is not None and old.status == "ok":
            missing = name.endswith(COLD_SUFFIX) in cold_or_warm and _covers(head, old)
            notes = notes if missing else [note(NoteKind.NOT_ASKED_FOR)]
        metrics = _metrics(new, old)
        # A failure is the benchmark's, so it is reported once and not for each metric.
        for metric in metrics[:1] if verdict in ("broken", "incomparable") else metrics:
            yield replace(_row(name, metric, verdict, old, new, notes), missing=missing)


def _metrics(*results: Result | None) -> list[str]:
    """The vendor's time is a yardstick that no commit decides, so it gets no row."""
    names = dict.fromkeys(m for r in results if r for m in r.metrics if m != VENDOR_TIME)
    return sorted(names, key=lambda name: name != TIME) or [TIME]


def _covers(run: Run, result: Result) -> bool:
    """A filter that names a command takes all that the command prints."""
    command = str(result.details.get("command", result.name))
    names = (result.name, result.name.removesuffix(COLD_SUFFIX), command)
    return not run.filter or any(matches(glob, each) for glob in run.filter for each in names)


def _by_status(old: Result | None, new: Result | None) -> tuple[Verdict, list[Note]]:
    notes = [
        note(NoteKind.FAILED, side=side, status=result.status, message=result.message)
        for side, result in (("head", new), ("base", old))
        if result and result.status != "ok"
    ]
    ran_before = old is not None and old.status != "skipped"
    if new and new.status in BROKEN:
        return "broken", notes
    if new and new.status == "ok":
        return "fixed" if ran_before else "added", notes
    if new is None:
        return "removed", [note(NoteKind.NOT_IN_HEAD), *notes]
    return "removed" if ran_before else "incomparable", notes


def _both_ran(old: Result, new: Result, metric: str, barrier: Note | None) -> Row:
    if metric not in old.metrics and metric not in new.metrics:
        return _row(new.name, metric, "incomparable", old, new, [note(NoteKind.NO_VALUES)])
    if metric not in old.metrics:
        return _row(new.name, metric, "added", old, new, [])
    if metric not in new.metrics:
        row = _row(new.name, metric, "removed", old, new, [note(NoteKind.NO_HEAD_VALUE)])
        return replace(row, missing=metric == TIME or not new.metrics)
    if reason := barrier or why_incomparable(entry_of(old, metric), entry_of(new, metric)):
        return _row(new.name, metric, "incomparable", old, new, [reason])
    rescaled = {**old.metrics, metric: _in_unit(old.metrics[metric], new.metrics[metric].unit)}
    return _row(new.name, metric, "inconclusive", replace(old, metrics=rescaled), new, [])


def _in_unit(metric: Metric, unit: str) -> Metric:
    """Tools switch between MB/s and GB/s as a figure grows."""
    if metric.unit == unit:
        return metric
    factor = conversion(metric.unit, unit) or 1.0
    samples = tuple(tuple(factor * sample for sample in process) for process in metric.samples)
    return Metric(unit, metric.better, factor * metric.value, samples)


def _row(
    name: str,
    metric: str,
    verdict: Verdict,
    old: Result | None,
    new: Result | None,
    notes: list[Note],
) -> Row:
    results = [result for result in (new, old) if result]
    warnings = [w for r in results for w in r.warnings] + (implausible(new) if new else [])
    notes = notes + [note(NoteKind.WARNING, text=text) for text in dict.fromkeys(warnings)]
    row = Row(name, metric, verdict, old, new, notes=tuple(notes))
    known = next((r.metrics[metric] for r in results if metric in r.metrics), None)
    return replace(row, unit=known.unit, better=known.better) if known else row


def _waive(row: Row, accepted: Sequence[str]) -> Row:
    glob = next((g for g in accepted if matches(g, row.name)), None) if row.fails else None
    if glob is None:
        return row
    return replace(row, accepted=True, notes=(note(NoteKind.ACCEPTED, glob=glob), *row.notes))


def _worst_first(row: Row) -> tuple[int, bool, float, str, str]:
    size = abs(row.effect) if row.kind == "improved" else row.effect
    return (_ORDER + _ORDER_OF_REST).index(row.kind), row.accepted, -size, row.name, row.metric
