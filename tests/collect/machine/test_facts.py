"""What names a machine, and what identifies the code that was measured."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perftrack.collect.machine.facts import model_in, slug

BENCHMARKS = """
    import perftrack
    @perftrack.benchmark
    def first():
        return lambda: 1
    @perftrack.benchmark
    def second():
        return lambda: 2
"""


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("NVIDIA H100 80GB HBM3", "h100-80gb-hbm3"),
        ("NVIDIA GeForce RTX 4090", "rtx-4090"),
        ("Intel(R) Xeon(R) Platinum 8375C CPU @ 2.90GHz", "intel-xeon-platinum-8375c"),
        ("AMD EPYC 7763 64-Core Processor", "amd-epyc-7763"),
    ],
)
def test_slugs(model, name):
    assert slug(model) == name


@given(st.text())
def test_any_cpuinfo_gives_a_plain_slug(text):
    assert re.fullmatch("[a-z0-9]+(-[a-z0-9]+)*", slug(model_in(f"model name\t: {text}") or ""))


def test_models_that_hide_behind_one_name_or_none():
    assert model_in("cpu family\t: 25\nmodel\t\t: 17\nmodel name\t: AMD EPYC") == "AMD EPYC 25-17"
    assert model_in("CPU implementer\t: 0x41\nCPU part\t: 0xd0c") == "Arm 0x41 0xd0c"
