"""The data files that pages load. They are scripts, since a page on file:// cannot fetch."""

from __future__ import annotations

import base64
import itertools
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from perftrack.analysis.compare.machine_shift import environment_differences, lasting
from perftrack.analysis.figures import number
from perftrack.analysis.history.changes import Trend
from perftrack.analysis.history.series import Floats, Series
from perftrack.analysis.history.tracks import Track, changes_of
from perftrack.report.dashboard import curves, problems
from perftrack.report.dashboard.site import Site
from perftrack.report.notes import sentence
from perftrack.report.wording import clip, one_line

_COMMITS_A_FILE = 100
_CHANGE_COLUMNS = (
    "benchmark metric testbed commit subject before after unit ratio verdict confirmed"
)


def script(key: str, value: object) -> str:
    data = json.dumps(value, separators=(",", ":"), allow_nan=False)
    return f"Data.put({json.dumps(key)},{data});\n"


def packed(values: ArrayLike, kind: str) -> dict[str, str]:
    """An array that data.js gives back as a typed one: exact, NaN included, and quick to write."""
    return {f"${kind}": base64.b64encode(np.asarray(values, f"<{kind}").tobytes()).decode()}


def commits(site: Site) -> dict[str, Any]:
    """The measured commits, and what happened along them."""
    shown = [site.commits[position] for position in site.columns]
    return {
        "hashes": [commit.hash for commit in shown],
        "subjects": [clip(one_line(commit.subject), 200) for commit in shown],
        "dates": [commit.date[:10] for commit in shown],
        "skipped": packed(np.diff(site.columns, prepend=site.columns[:1] - 1) - 1, "i4"),
        "markers": list(_markers(site)),
        "forge": site.forge,
        "reports": [
            [pair.base, pair.head, one_line(pair.testbed), pair.path] for pair in site.reports
        ],
        "testbeds": [
            [one_line(testbed), packed(np.searchsorted(site.columns, positions), "i4")]
            for testbed, positions in site.measured.items()
        ],
        "perFile": _COMMITS_A_FILE,
    }


def _markers(site: Site) -> Iterator[dict[str, Any]]:
    """A tag of an unmeasured commit stands at the next measured one."""
    if not len(site.columns):
        return
    for position in range(site.columns[0], site.columns[-1] + 1):
        for tag in site.commits[position].tags:
            column = site.column(position)
            exact = bool(site.columns[column] == position)
            yield {"at": column, "kind": "tag", "label": one_line(tag), "exact": exact}
    column_of = {site.commits[position].hash: at for at, position in enumerate(site.columns)}
    for testbed in site.measured:
        runs = [each for each in site.history.runs if each.run.testbed == testbed]
        # Of a commit's runs the last is the one that trends show.
        environments = {
            each.run.commit or "": each.environment for each in runs if each.environment
        }
        for (_, old), (commit, new) in itertools.pairwise(environments.items()):
            for changed in lasting(environment_differences(old, new)) if old != new else ():
                yield {
                    "at": column_of[commit],
                    "kind": "environment",
                    "label": clip(one_line(changed.what.removeprefix("libraries.")), 24),
                    "detail": clip(one_line(str(changed)), 200),
                    "testbed": one_line(testbed),
                }


def changes(site: Site) -> list[list[Any]]:
    """The rows of a CSV file, newest first."""
    rows: list[list[Any]] = [_CHANGE_COLUMNS.split()]
    for event in problems.events(site, changes_of(site.tracks)):
        for track, c in event.moves:
            text = (track.name, track.metric, track.testbed, c.commit, event.commit.subject)
            levels = [c.before, c.after, one_line(c.series.entry.unit), c.ratio]
            rows.append([*map(one_line, text), *levels, c.verdict, c.confirmed])
    return rows


def benchmark(site: Site, tracks: Sequence[Track]) -> list[dict[str, Any]]:
    return [
        {
            "name": one_line(track.name),
            "testbed": one_line(track.testbed),
            "metric": one_line(track.metric),
            "primary": track.primary,
            "segments": [_segment(site, track, trend) for trend in track.trends],
            "failures": [[site.column(f.position), f.status] for f in track.failures],
        }
        for track in tracks
    ]


def vendor_times(track: Track, series: Series) -> Floats:
    """The vendor's time in the same run as each point, or NaN."""
    times = np.full(len(series.values), np.nan)
    for vendor in track.vendor:
        _, ours, theirs = np.intersect1d(series.sources, vendor.sources, True, True)
        times[ours] = vendor.values[theirs]
    return times


def _segment(site: Site, track: Track, trend: Trend) -> dict[str, Any]:
    series = trend.series
    return {
        "unit": one_line(series.entry.unit),
        "better": series.entry.better,
        "flops": number(series.entry.work.get("flops")),
        "bytes": number(series.entry.work.get("bytes")),
        "at": packed(np.searchsorted(site.columns, series.positions), "i4"),
        "values": packed(series.values, "f8"),
        "vendor": packed(vendor_times(track, series), "f8") if track.vendor else None,
        "stretches": [[s.start, s.end, s.level, s.sigma] for s in curves.levels(trend)],
        "changes": [
            {
                "index": change.index,
                "verdict": change.verdict,
                "confirmed": change.confirmed,
                "size": problems.size(change),
            }
            for change in trend.changes
        ],
        "ended": series.ended and one_line(sentence(series.ended)),
    }


def values_by_commit(site: Site) -> Iterator[tuple[str, dict[str, Any]]]:
    """The histories again, cut across: comparing two commits then takes two small files."""
    for index, testbed in enumerate(site.measured):
        tracks = [track for track in site.tracks if track.testbed == testbed]
        rows: list[list[Any]] = []
        files: dict[int, list[tuple[int, Floats]]] = defaultdict(list)
        failures: dict[int, list[list[Any]]] = defaultdict(list)
        for track in tracks:
            label = [one_line(track.name), one_line(track.metric), site.track_url(track)]
            for trend in track.trends:
                series = trend.series
                columns = np.searchsorted(site.columns, series.positions)
                first, last = (int(column) // _COMMITS_A_FILE for column in columns[[0, -1]])
                dense = np.full((last - first + 1, _COMMITS_A_FILE), np.nan)
                dense.flat[columns - first * _COMMITS_A_FILE] = series.values
                for file, values in enumerate(dense, first):
                    files[file].append((len(rows), values))
                rows.append([*label, one_line(series.entry.unit), series.entry.better])
            for failure in track.failures:
                column = site.column(failure.position)
                failures[column // _COMMITS_A_FILE].append([column, *label, failure.status])
        yield f"values/{index}", {"rows": rows}
        used = np.searchsorted(site.columns, site.measured[testbed]) // _COMMITS_A_FILE
        for file in np.unique(used).tolist():
            yield (
                f"values/{index}-{file}",
                {
                    "rows": [row for row, _ in files[file]],
                    "values": packed([values for _, values in files[file]], "f8"),
                    "failures": failures[file],
                },
            )
