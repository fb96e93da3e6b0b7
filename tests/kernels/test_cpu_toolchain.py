"""Compilers, the cache, sanitizers and the count of cores."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from perftrack.benchmark import BuildError, Skip
from perftrack.kernels.cpu import compiler
from perftrack.kernels.cpu.cores import usable_cores
from perftrack.kernels.cpu.isa import ISAS
from perftrack.kernels.cpu.threads import Limited, ThreadPool
from perftrack.kernels.gemm.cpu import gemm
from perftrack.kernels.stream.cpu import prepare

A = np.ones((3, 3), np.float32)


def wrapped_compiler(path, first_line):
    path.write_text(f'#!/bin/sh\n{first_line}\nexec {compiler.find_compiler().command[0]} "$@"\n')
    path.chmod(0o755)
    return str(path)


def test_the_cache_key_holds_source_headers_flags_and_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("PERFTRACK_CACHE", str(tmp_path / "cache"))
    source, header = tmp_path / "f.c", tmp_path / "f.h"
    source.write_text('#include "f.h"\nint f(void) { return N; }\n')
    header.write_text("#define N 1\n")
    usual = compiler.find_compiler()
    first = compiler.build(source, (), usual)
    absent = compiler.Compiler(("absent", *usual.command[1:]), usual.version)
    assert compiler.build(source, (), absent) == first  # so nothing was compiled
    built = {first, compiler.build(source, ("-DX",), usual)}
    built.add(compiler.build(source, (), compiler.Compiler(usual.command, "a newer one")))
    header.write_text("#define N 2\n")
    built.add(compiler.build(source, (), usual))
    assert len(built) == 4
    assert len({isa.flags for isa in ISAS.values()}) == len(ISAS)


@pytest.mark.skipif(sys.platform != "linux", reason="only ELF files are taken apart")
def test_the_digest_follows_the_machine_code_alone(tmp_path):
    def digest(name, text):
        (tmp_path / name).write_text(text)
        return compiler.load(tmp_path / name, (), compiler.find_compiler()).code

    plain = digest("a.c", "int f(int x) { return x + 1; }")
    assert digest("b.c", "/* reworded */ int g(int y) { return y + 1; }") == plain
    assert digest("c.c", "int f(int x) { return x + 2; }") != plain


def test_a_mistake_in_a_kernel_is_a_build_error(tmp_path):
    (tmp_path / "f.c").write_text("int f(void) { return undeclared; }")
    with pytest.raises(BuildError, match=r"(?s)f\.c does not compile.*undeclared"):
        compiler.build(tmp_path / "f.c", (), compiler.find_compiler())


def test_without_a_compiler(tmp_path, monkeypatch):
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Skip, match="no C compiler was found; install gcc or clang"):
        gemm(A, A)


def test_without_openmp_one_thread_still_runs(tmp_path, monkeypatch):
    refuse = 'case "$*" in *-fopenmp*) exit 1;; --version) echo no-openmp; exit;; esac'
    monkeypatch.setenv("CC", wrapped_compiler(tmp_path / "cc", refuse))
    with pytest.raises(Skip, match=r"need OpenMP.*apt install"):
        gemm(A, A, threads=None)
    assert (gemm(A, A, config={"isa": "portable"}) == 3).all()


def test_the_environment_forces_a_path(monkeypatch):
    monkeypatch.setenv("PERFTRACK_ISA", "portable")
    assert prepare(A, A, None, None).details["config"]["isa"] == "portable"


def test_a_path_that_the_processor_lacks_is_refused(monkeypatch):
    monkeypatch.setattr("perftrack.kernels.cpu.isa.available", lambda: ["portable"])
    with pytest.raises(Skip, match="avx512, which this processor lacks; use portable"):
        gemm(A, A, config={"isa": "avx512"})


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "250000 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/ci/job", {"ci/cpu.max": "300000 100000", "ci/job/cpu.max": "max 100000"}, 3),
        ("3:cpu,cpuacct:/job", {"cpu/cpu.cfs_quota_us": "400", "cpu/cpu.cfs_period_us": "100"}, 4),
        ("3:cpu,cpuacct:/job", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 8),
    ],
)
def test_cores_within_affinity_and_quota(folder, monkeypatch, membership, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    folder.write({f"sys/fs/cgroup/{name}": text for name, text in files.items()})
    folder.write({"proc/self/cgroup": membership})
    assert usable_cores(folder.path) == cores


def test_a_baseline_gives_the_vendors_threads_back():
    sizes = []
    limited = Limited(lambda: sizes[-1], ThreadPool(8, sizes.append), 1)
    assert (limited(), limited()) == (1, 1)
    del limited
    assert sizes == [1, 8]


def exercise(**env):
    script = Path(__file__).with_name("exercise_cpu.py")
    done = subprocess.run(
        [sys.executable, script], env=os.environ | env, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "all correct\n"), done.stderr[-4000:]


def test_under_address_and_undefined_behaviour_sanitizers(tmp_path):
    ask = ["gcc", "-print-file-name=libasan.so"]
    runtime = subprocess.check_output(ask, text=True).strip() if shutil.which("gcc") else ""
    if not Path(runtime).is_absolute():
        pytest.skip("needs gcc with libasan")
    # -O0 keeps every access of the source, and compiles three times as quickly.
    unoptimised = wrapped_compiler(tmp_path / "cc", 'unset LD_PRELOAD; exec gcc "$@" -O0')
    exercise(
        CC=f"{unoptimised} -fsanitize=address,undefined -fno-sanitize-recover=all",
        LD_PRELOAD=runtime,
        ASAN_OPTIONS="detect_leaks=0",
    )


@pytest.mark.skipif(not shutil.which("clang"), reason="needs clang")
def test_with_clang():
    exercise(CC="clang")
