"""Rarer ways in which tools, their older versions and spreadsheets write the same thing."""

import re

import pytest

from tests.collect.formats.reading import fixture, outline, read

RUNNING = "total running time"
NCU_CSV = "ID;Process ID;Host Name;Kernel Name;Metric Name;Metric Unit;Metric Value\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Processing time: 213.076996 (ms)", {"Processing time": 0.213076996}),
        ("GPU time: 12.5 [us]", {"GPU time": 12.5e-6}),
        ("Elapsed time: 1,234.5 ms", {"Elapsed time": 1.2345}),
        ("Elapsed time: ^[[1;32m2.5 ms^[[0m", {"Elapsed time": 0.0025}),
        ("Laufzeit: 1,5 ms", {"Laufzeit": 0.0015}),
        ("I0506 07:08:09.123456   771 main.cc:12] conv: 2 ms", {"conv": 0.002}),
        ("2024-05-06 07:08:09,123 - bench - INFO - conv: 2 ms", {"conv": 0.002}),
        ("[07:08:09] src/ops/conv.cc:33: conv: 2 ms", {"conv": 0.002}),
        ("cost of 10 runs = 0.5 ms, 4123.1 GFLOPS.", {"cost of 10 runs": 0.0005}),
        ("500 loops, best of 5: 180 nsec per loop", {"timeit": 1.8e-7}),
        ("Mean +- std dev: 5 us +- 1 us  ", {"benchmark": 5e-6}),
        ("[Task #0: mm] Trial #1: Error in building:", {"mm": "build_error"}),
        (
            "BenchmarkA 1 5 ns/op\nhiBenchmarkB\thi  9\t 7 ns/op",
            {"BenchmarkA": 5e-9, "BenchmarkB": 7e-9},
        ),
        (
            "BenchmarkA-2 1 5 ns/op\npanic: oh\n\ngoroutine 5:\nex.test/p.BenchmarkB.func1(0x1)",
            {"BenchmarkA-2": 5e-9, "BenchmarkB-2": "crashed"},
        ),
        (
            "name,iterations,real_time,cpu_time,time_unit,error_occurred,error_message,hits\n"
            "a,,,,,true,no device",
            {"a": "crashed"},
        ),
        (NCU_CSV + "0;7;box;add;Duration (gpu__time_duration.sum);us;2\n0;a;b;c;d", {"add": 2e-6}),
        (
            "add(int), Context 1, Stream 7\n  Duration (gpu__time_duration.sum)  us  2.00",
            {"add(int)": 2e-6},
        ),
        ("Range,Total Proj Time (ns),Proj Med (ns)\nstep,90,30", {"gpu ranges/step": 3e-8}),
        ("PID,TAvg (ns),KAvg (ns),KMed (ns),Kernel Name\n1,90,40,30,add", {"add": 3e-8}),
        (
            "NVTX Range,Kern Inst,Total Time (ns),Med (ns),Kernel Name\nf,3,90,30,add",
            {"f/add": 3e-8},
        ),
        (
            "Time (%),Total Time (ns),Med (ns),Category,Operation\n9,9,3,CUDA_API,f",
            {"calls/f": 3e-9},
        ),
        ("Benchmark,Score,Score Error (99.9%),Unit\na,12.5,0.25,ns/op", {"a": 12.5e-9}),
        ("Method,Mean,Error\na,9.5 ns,1.2 ns", {"a": 9.5e-9}),
        (
            "a time: [1 s 2 s 3 s]\nBenchmarking b: Warming up\nthread 'main' panicked at b.rs:1",
            {"a": 2, "b": "crashed"},
        ),
        (
            "test a ... bench: 2 ns/iter (+/- 1)\ntest b ... thread 'main' (7) panicked at b.rs:1",
            {"a": 2e-9, "b": "crashed"},
        ),
        ("**Total running time of the script:**\n(1 minutes 2.5 seconds)", {RUNNING: 62.5}),
        (
            "Total running time of the example: 2.5 seconds\n( 0 minutes  2.5 seconds)",
            {RUNNING: 2.5},
        ),
        ("Total running time of the script: ( 0 minutes  0.000 seconds)", {RUNNING: "skipped"}),
        ("fib  time: [10.5 cycles 11.5 cycles 12.5 cycles]", {"fib": {"cycles": 11.5}}),
        (", Context 1, Stream 7\n  Duration  us  2.00", {"kernel": 2e-6}),
        ("test send ... bench:  1,900 MB/s (+/- 40)", {"send": {"bandwidth": 1900}}),
        (NCU_CSV + "0;7;box;add;Duration;ns;258,208", {"add": 258.208e-6}),
        (NCU_CSV + "0;7;box;add;Duration;us;258,20", {"add": 258.2e-6}),
        (
            "add(int), Block Size 256, Grid Size 32, Device 0, 3 invocations\n"
            "  Duration  usecond  1.000000  4.000000  2.000000",
            {"add(int)": 2e-6},
        ),
        ("START (NS),DURATION (NS),CORRID,NAME\n10,400,1,add", {"add": 4e-7}),
        ("name,median (s),outliers,rounds\na,0.5,5;7,9\nb,0.25,3;1,9", {"a": 0.5, "b": 0.25}),
        (
            "kind,density,time (s)\n row ,0.5,1\nrow,0.25,2",
            {"row/density=0.5": 1, "row/density=0.25": 2},
        ),
    ],
)
def test_a_rarer_spelling_gives_the_same_figure(text, expected):
    assert outline(read(text + "\n")) == expected


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("a: 1 ms\nb: 1,500 ms", "line 2 was left out.*--decimal"),
        ("Time (%),Total Time (ns),Med (ns),Name\n9,9,3,gemm<half…", "--format csv"),
        ("Name (time in us) Median\ntest_a 1.5\ntest_a 2.5", "--benchmark-json"),
    ],
)
def test_what_a_log_leaves_in_doubt_gets_advice(text, advice):
    (run,) = read(text + "\n")
    assert re.search(advice, run.warnings[0])


def test_saved_sessions_in_a_comparison_are_not_this_ones_results():
    table = "Name (time in us) Median\ntest_a (0001_abc) 1.5\ntest_a (NOW) 2.5\n"
    assert outline(read(table)) == {"test_a": 2.5e-6}


def test_reports_of_one_profile_make_one_run_and_repeats_stay_apart():
    reports = [f'[{{"Total Time (ns)": 9, "Med (ns)": 3, "Name": "{name}"}}]\n' for name in "ab"]
    assert [len(run.results) for run in read("".join(reports))] == [2]
    assert [len(run.results) for run in read(reports[0] * 2)] == [1, 1]


@pytest.mark.parametrize("name", ["tvm-profile.txt", "nvbench.csv"])
def test_a_last_row_that_is_whole_needs_no_line_end(name):
    assert outline(read(fixture(name).rstrip())) == outline(read(fixture(name)))


def test_json_after_a_console_summary_is_read_in_its_place():
    both = fixture("hyperfine.txt") + fixture("hyperfine.json")
    assert outline(read(both)) == outline(read(fixture("hyperfine.json")))
