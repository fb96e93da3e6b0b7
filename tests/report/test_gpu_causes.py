"""A pair's GPU profiles, as the notes and the report show them."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from tests.runs import run, timed, write

TRANSPOSE = "_ZN6layout6detail9transposeIfLi32EEEvPKT_PS2_i"
LOAD = "LDS R, [R]"


def kernel(name, microseconds, sass=LOAD, **counters):
    seconds = microseconds * 1e-6
    return {"name": name, "launches": 1, "seconds": seconds, "counters": counters, "sass": sass}


def compared(folder, base, head, **host):
    """The row's notes, and the report's address."""
    sides = {}
    for side, works, rest in (("base", base, {}), ("head", head, host)):
        result = timed("step", sum(work["seconds"] for work in works) + rest.get("gaps", 0))
        sides[side] = run(replace(result, details={"profile": {"gpu": works, **rest}}), pair="p")
    done = folder.perftrack("diff", *write(folder, **sides), "--html", "diff.html", "--json")
    (row,) = done.json()["rows"]
    return row["notes"], (folder.path / "diff.html").as_uri()


def test_the_slowed_kernel_is_named_with_the_counter_that_moved(folder, open_tab):
    steady = kernel("scale", 40, bank_conflicts=90_000)
    base = kernel(TRANSPOSE, 8, bank_conflicts=12_900, l2_hits=60)
    head = kernel(TRANSPOSE, 22, f"{LOAD}\nBAR.SYNC", bank_conflicts=4_100_000, l2_hits=59)
    notes, report = compared(folder, [steady, base], [steady, head])
    assert notes == [
        "transpose<float, 32>: 8 µs → 22 µs; shared-memory bank conflicts 12,900 → 4.1 million."
    ]

    page = open_tab(report).open()
    first = page.locator(".profile tbody th").first
    expect(first).to_contain_text("transpose")
    assert "layout::detail::transpose<float, 32>(" in first.get_attribute("title")
    expect(page.locator(".profile")).not_to_contain_text("L2")
    expect(page.locator(".profile .diff")).to_contain_text("+BAR.SYNC")


def test_a_new_wait_for_the_gpu_is_the_cause_when_no_kernel_slowed(folder):
    works = [kernel("softmax", 3)]
    notes, _ = compared(folder, works, works, waits=1, gaps=40e-6)
    assert notes == [
        "The host now waits for the GPU: waits a call 0 → 1; idle gaps in the trace 0 → 40 µs."
    ]


@pytest.mark.parametrize(("microseconds", "told"), [(1, False), (30, True)])
def test_bytes_are_told_only_of_a_copy_that_matters(folder, microseconds, told):
    copy = {"name": "copy device to host", "seconds": microseconds * 1e-6, "bytes": 2**20}
    base = [kernel("scale", 40)]
    notes, _ = compared(folder, base, [*base, kernel("sort", 50), copy])
    assert ("bytes moved 0 B → 1 MiB" in notes[0]) == told


def test_a_long_cause_is_cut_between_its_figures(folder, open_tab):
    counters = ("spills", "atomics", "bank_conflicts", "load_sectors", "instructions", "dram_bytes")
    base, head = (
        [kernel("k" * 60, time, **dict.fromkeys(counters, time * 1_234_567))] for time in (8, 22)
    )
    notes, report = compared(folder, base, head)
    why = open_tab(report).open().locator("dt:text-is('Why') + dd").inner_text()
    assert why.endswith("; …") and notes[0].startswith(why.removesuffix("…"))
