"""Writing a site's pages and data files into a folder."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

from perftrack.analysis import figures
from perftrack.analysis.compare.comparison import format_ratio
from perftrack.analysis.history.tracks import changes_of
from perftrack.report import page
from perftrack.report.dashboard import kernels, names, overview, payload, problems
from perftrack.report.dashboard.site import Site
from perftrack.report.dashboard.statuses import STATUSES
from perftrack.units import format_value

ENTRY = "index.html"
COMPARE = "compare.html"

_TOOLS: dict[str, Any] = {
    "figures": figures,
    "format_ratio": format_ratio,
    "format_value": format_value,
    "group_of": names.group_of,
    "file_stem": names.file_stem,
    "size": problems.size,
    "statuses": STATUSES,
}


def refusal(site: Site, message: str) -> str:
    """The comparison's form again, saying why the server could not compare what was asked."""
    return _render(site, COMPARE, "", problem=message)


def write_pages(site: Site, folder: Path) -> problems.Problems:
    """The reports come first, since these pages quote them."""

    def data(key: str, value: object) -> None:
        write(folder / "data" / f"{key}.js", payload.script(key, value))

    def top_page(template: str, **context: Any) -> None:
        write(folder / template, _render(site, template, "", **context))

    page.write_assets(folder / "assets")
    data("commits", payload.commits(site))

    table, groups, found = overview.lines(site), overview.groups(site), problems.find(site)
    data("overview", overview.data(site, table, groups))
    params = sorted({param for line in table for param in line.params}, key=names.natural)
    shown = {"found": found, "table": table, "groups": groups, "params": params}
    shown["group_names"] = sorted({names.group_of(name) for name in site.pages}, key=names.natural)
    counts = Counter(track.status for track in site.tracks)
    top_page(ENTRY, counts=counts, ranges=overview.heat_ranges(site), **shown)
    data("changes", payload.changes(site))
    top_page("changes.html", events=problems.events(site, changes_of(site.tracks)))

    views = kernels.views(site)
    data("kernels", [asdict(each) for each in views])
    top_page("kernels.html", views=views)

    for key, values in payload.values_by_commit(site):
        data(key, values)
    top_page(COMPARE, problem=None)

    lines: dict[str, list[overview.TableRow]] = defaultdict(list)
    for line in table:
        lines[line.track.name].append(line)
    siblings = names.siblings(lines)
    for name, own in lines.items():
        tracks = [line.track for line in own]
        data(f"benchmarks/{names.file_stem(name)}", payload.benchmark(site, tracks))
        events = problems.events(site, changes_of(tracks))
        context = {"name": name, "lines": own, "tracks": tracks, "events": events}
        near = [lines[other][0].track for other in siblings.get(name, ())]
        text = _render(site, "benchmark.html", "../", siblings=near, **context)
        write(folder / site.pages[name], text)
    return found


def _render(site: Site, template: str, root: str, **context: Any) -> str:
    return page.render(f"site/{template}", root, site=site, **_TOOLS, **context)


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", errors="backslashreplace")
