"""llama.cpp's `llama-bench`: its Markdown table, JSON, JSON Lines and CSV."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from perftrack.collect.formats.parsing.builders import RunBuilder, commit_hash, iso_time, testbed_of
from perftrack.collect.formats.parsing.delimited import (
    delimiter_of,
    has_headings,
    headings_of,
    split_row,
)
from perftrack.collect.formats.parsing.json_node import JsonNode, parse
from perftrack.collect.formats.parsing.numbers import canonical_number, parse_number, parse_value
from perftrack.collect.formats.parsing.source import Source
from perftrack.model import Run

_HEADING = re.compile(r"\| *+test *+\| *+t/s *+\|?[ \t]*+$", re.MULTILINE)
_TEST = re.compile(r"\b(?:pp|tg) ?\d")
_CSV_HEADINGS = ("n_prompt", "n_gen", "avg_ts", "model_type")
# The fields of a record that are no setting of the test.
_NOT_A_SETTING = re.compile(
    r"build_.*|.pu_info|backends|model_(?:type|size|n_params)|n_(?:prompt|gen|depth)|test_time"
    r"|(?:avg|stddev|samples)_.s|"
)
_COLUMNS = {"n_gpu_layers": "ngl", "n_threads": "threads", "flash_attn": "fa", "use_mmap": "mmap"}
_OLD_BACKENDS = {"cuda": "CUDA", "vulkan": "Vulkan", "metal": "Metal", "sycl": "SYCL"}


def accepts(data: Any) -> bool:
    first = data[0] if isinstance(data, list) and data else None
    return isinstance(first, dict) and first.keys() >= {"avg_ts", "n_prompt"}


def read_json(root: JsonNode, source: Source) -> list[Run]:
    return _from_records(list(root), source)


def recognises(block: str) -> bool:
    tabled = "t/s" in block and _HEADING.search(block)
    return bool(tabled) or '"samples_ts": [' in block or has_headings(block, *_CSV_HEADINGS)


def read_text(source: Source) -> list[Run]:
    return _from_records(list(_records(source)), source) or _from_table(source)


def _records(source: Source) -> Iterator[JsonNode]:
    headings: list[str] = []
    delimiter = ","
    for line in source.lines():
        if line.startswith('{"') and '"avg_ts"' in line:
            try:
                yield JsonNode(parse(line)[0])
            except json.JSONDecodeError:
                source.warn(f"line {source.line} is not whole JSON and was left out")
        elif has_headings(line, *_CSV_HEADINGS):
            headings, delimiter = headings_of(line), delimiter_of(line)
        elif headings and len(cells := split_row(line, delimiter)) >= len(headings):
            row: dict[str, Any] = dict(zip(headings, map(str.strip, cells), strict=False))
            for key in (
                "n_prompt",
                "n_gen",
                "n_depth",
                "avg_ns",
                "stddev_ns",
                "avg_ts",
                "stddev_ts",
            ):
                row[key] = parse_number(row.get(key, ""), delimiter)
            yield from [JsonNode(row)] if row["model_type"] and row["n_gen"] is not None else []


def _from_records(records: list[JsonNode], source: Source) -> list[Run]:
    """As in the table, a setting is in the name where the records differ in it."""
    settings = [_settings(record) for record in records]
    seen: dict[tuple[str, str], set[str]] = defaultdict(set)
    for record, own in zip(records, settings, strict=True):
        for key, value in own.items():
            seen[record["model_type"].text(""), key].add(value)
    runs: dict[tuple[str | None, str], tuple[RunBuilder, str | None]] = {}
    for record, own in zip(records, settings, strict=True):
        model, backend = record["model_type"].text("model"), _backend(record)
        device = record["cpu_info" if backend in ("CPU", "BLAS") else "gpu_info"].text("")
        origin = commit_hash(record["build_commit"].value), device
        first = RunBuilder(source), iso_time(record["test_time"].value)
        varied = {key: value for key, value in own.items() if len(seen[model, key]) > 1}
        parts = [_test(record), model, backend, *(f"{k}={v}" for k, v in varied.items())]
        entry = runs.setdefault(origin, first)[0].new_entry("/".join(parts))
        entry.facts["params"] = varied
        entry.details["config"] = own
        for field, unit in (("ns", "ns"), ("ts", "t/s")):
            samples = [record[f"samples_{field}"].times()]
            spread = {"std": record[f"stddev_{field}"].finite()}
            entry.set_value(record[f"avg_{field}"].measured(), unit, samples=samples, spread=spread)
    return [
        run
        for (commit, device), (results, started) in runs.items()
        for run in results.runs(commit=commit, testbed=testbed_of(device), started=started)
    ]


def _settings(record: JsonNode) -> dict[str, str]:
    found = {}
    for key, value in record.fields().items():
        if not _NOT_A_SETTING.fullmatch(key):
            text = canonical_number(str(int(value) if isinstance(value, bool) else value), None)
            text = re.split(r"[/\\]", text)[-1] if key == "model_filename" else text
            found[_COLUMNS.get(key, key)] = text
    return found


def _backend(record: JsonNode) -> str:
    """Before 2025, each back end had a flag of its own."""
    flags = (name for key, name in _OLD_BACKENDS.items() if record[key].value in (True, "1"))
    return record["backends"].text("") or next(flags, "CPU")


def _test(record: JsonNode) -> str:
    prompt, generated, depth = (record[f"n_{key}"].finite() for key in ("prompt", "gen", "depth"))
    parts = [f"{kind}{count:.0f}" for kind, count in (("pp", prompt), ("tg", generated)) if count]
    return "+".join(parts) + (f" @ d{depth:.0f}" if depth else "")


def _from_table(source: Source) -> list[Run]:
    found: dict[str, dict[str, list[str]]] = {}  # the `t/s` cells, by name and the model's size
    headings: list[str] = []
    for line in source.lines():
        cells = [cell.strip() for cell in line.strip().strip("|").split("|")]
        if _HEADING.search(line.strip()):
            headings = cells
        elif "|" in line and len(cells) == len(headings) and _TEST.search(line):
            if source.truncated() and not line.rstrip().endswith("|"):
                continue
            row = dict(zip(headings, cells, strict=True))
            rate, size, _ = row.pop("t/s", ""), row.pop("size", ""), row.pop("params", "")
            parts = [row.pop("test", ""), *(_part(key, cell) for key, cell in row.items() if cell)]
            found.setdefault("/".join(parts), {}).setdefault(size, []).append(rate)
    results = RunBuilder(source)
    for name, sizes in found.items():
        for size, rates in sizes.items():
            # Two quantisations of a model may have one description.
            test, model, *rest = [*name.split("/"), ""]
            parts = [test, model, f"size={size}" * (len(sizes) > 1), *rest]
            entry = results.entry("/".join(filter(None, parts)) or "test")
            figures = [[parse_value(word) for word in (rate.split() or [""])] for rate in rates]
            means = [figure[0] for figure in figures]
            if len(rates) == 1:
                spread = {"std": figures[0][-1]} if len(figures[0]) > 1 else None
                entry.set_value(means[0], "t/s", spread=spread)
            else:
                for mean in means:
                    entry.add(mean, "t/s")
    return results.runs()


def _part(heading: str, cell: str) -> str:
    return f"{heading}={canonical_number(cell, None)}" if cell[:1].isdigit() else cell
