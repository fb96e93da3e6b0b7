import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perftrack.errors import PerftrackError
from tests.collect.formats.reading import by_name, outline, read

HEAD = "benchmark,value,unit\n"


@pytest.mark.parametrize(
    "text",
    [
        HEAD + "gemm,1234.5,ms",
        "gemm,1234.5,ms\n",
        "UNIT\tValue\tBenchmark\nMS\t1234.5\tgemm\n",
        "sep=;\nbenchmark;value;unit\ngemm;1.234,5;ms\n",
        HEAD + 'gemm,"1234,5",ms\n',
        HEAD + 'gemm,"1,234.5",ms\n',
        HEAD + "gemm,1\xa0234.5,ms\n",
        "benchmark, value, unit\n gemm, 1234.5, ms\n",
        "Timings, time in ms\n\n,,\n" + HEAD + ",,\n\ngemm,1234.5,ms,\n# end\n",
        HEAD + "gemm,1234.5,ms\n" + HEAD + "gemm,1234.5,ms\nMeasured on Monday\n",
        "benchmark,value,unit,notes\ngemm,1234.5,ms,fine\n",
        "Name,Time (ms)\ngemm,1234.5\nTotal,\n",
        "name,timeMs,std_ms,speedup\ngemm,1234.5,2.5,1.25\n",
        "kernel,time/ms\ngemm,1234.5\n",
        "kernel,time\n,ms\ngemm,1234.5\n",
        "kernel,time\ngemm,1234.5 ms\n",
        "kernel,elapsed\ngemm,0:01.2345\n",
        ",kernel,min_us,median_us,mean_us\n0,gemm,1,1234500,9\n",
        "kernel,run 1 (s),run 2 (s),run 3 (s)\ngemm,1,1.2345,2\n",
        "| kernel | mean [ms] |\n|---|---:|\n| gemm | 1234.5 ± 0.1 |\n",
    ],
)
def test_one_table_as_people_save_it(text):
    assert outline(read(text)) == {"gemm": 1.2345}


@given(
    rows=st.dictionaries(
        st.text(st.characters(codec="utf-8", exclude_characters="\r"), min_size=1).filter(
            str.strip
        ),
        st.floats(1e-9, 1e6),
        min_size=1,
    ),
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_names_and_values_come_back_letter_for_letter(rows, delimiter, encoding):
    text = io.StringIO()
    table = csv.writer(text, delimiter=delimiter)
    table.writerows([["benchmark", "value", "unit"], *([n, v, "s"] for n, v in rows.items())])
    found = by_name(read(text.getvalue().encode(encoding)))
    assert {name: result.metrics["time"].value for name, result in found.items()} == rows


def test_direction_belongs_to_the_metric():
    metrics = by_name(read(HEAD + "x,100,ops/s\nx,100,ns/op\nx,1,GB\nx,3000,MB\n"))["x"].metrics
    assert {name: (m.value, m.unit, m.better) for name, m in metrics.items()} == {
        "throughput": (100, "ops/s", "higher"),
        "time": (1e-7, "s", "lower"),
        "memory": (2, "GB", "lower"),
    }


def test_a_commit_column_makes_a_run_for_each():
    runs = read("benchmark,value,unit,commit\nx,1,s,ABCDEF1\nx,2,s,1234e56\n")
    assert [(run.commit, outline([run])) for run in runs] == [
        ("abcdef1", {"x": 1}),
        ("1234e56", {"x": 2}),
    ]


def test_settings_join_the_name_and_repeat_counters_do_not():
    text = "kernel,n,sparsity,Run,time_s\na,8,0.5,1,1\na,8,0.5,2,3\na,8,0.9,1,5\n"
    assert outline(read(text)) == {"a/n=8/sparsity=0.5": 2, "a/n=8/sparsity=0.9": 5}


def test_a_failed_row_has_a_status_and_no_time():
    text = "benchmark,value,unit,status\na,1,s,ok\nb,2,s,FAILED\nc,,s,skipped\nd,n/a,s,\n"
    assert outline(read(text)) == {"a": 1, "b": "crashed", "c": "skipped", "d": "skipped"}


def test_no_unit_is_seconds_with_a_warning_unless_one_is_given():
    (run,) = read("kernel,time\na,2\n")
    assert outline([run]) == {"a": 2}
    assert "--unit" in run.warnings[0]
    assert "--unit" in run.results[0].warnings[0]
    (run,) = read("kernel,time\na,2\n", unit="ms")
    assert (outline([run]), run.warnings) == ({"a": 0.002}, ())
    assert outline(read(HEAD + "a,2,us\n", unit="ms")) == {"a": 2e-6}


@pytest.mark.parametrize(
    ("text", "option", "settled", "expected"),
    [
        (HEAD + 'a,"1,234",s\n', "--decimal", {"decimal": "comma"}, {"a": 1.234}),
        (HEAD + 'a,"1,234",s\n', "--decimal", {"decimal": "point"}, {"a": 1234}),
        (HEAD + "a,5,widgets\n", "--better", {"better": "higher"}, {"a": {"widgets": 5}}),
        ("n,naive\n1,2.5\n2,3.5\n", "--unit", {"unit": "s"}, {"n=1": 2.5, "n=2": 3.5}),
    ],
)
def test_an_ambiguous_table_names_the_option_that_settles_it(text, option, settled, expected):
    with pytest.raises(PerftrackError, match=option):
        read(text)
    assert outline(read(text, **settled)) == expected


@pytest.mark.parametrize(
    "row",
    [
        "b,oops,ms",
        "b,-1,ms",
        "b,nan,ms",
        "b,1e999,ms",
        "b,,ms",
        ",1,ms",
        "b,1,5,ms",
        "b,1",
        "b",
        '"b,1,ms',
    ],
)
def test_a_broken_row_is_an_error_with_its_line(row):
    with pytest.raises(PerftrackError, match="input, line 3: "):
        read(f"{HEAD}a,1.5,ms\n{row}\nc,1,ms\n")


@pytest.mark.parametrize("cut", ["b", "b,1", "b,1.5,", "b,1.5,m"])
def test_a_last_row_that_breaks_off_is_left_out_with_a_warning(cut):
    (run,) = read(f"{HEAD}a,1,s\n{cut}")
    assert outline([run]) == {"a": 1}
    assert "truncated" in run.warnings[0]


def test_a_hash_is_one_commit_however_much_of_it_a_row_gives():
    full, other = "abcdef1" + "0" * 33, "abcdef1" + "9" * 33
    rows = [("1", full[:7]), ("2", full), ("3", full[:12].upper()), ("9", other)]
    text = "benchmark,value,unit,commit\n" + "".join(f"k,{v},s,{c}\n" for v, c in rows)
    assert {run.commit: outline([run])["k"] for run in read(text)} == {full: 2, other: 9}
