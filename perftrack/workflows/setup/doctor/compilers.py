"""The compilers of the built-in suite, each tried on a small file."""

from collections.abc import Iterator

from perftrack.benchmark import BuildError, Skip
from perftrack.kernels.cpu import compiler, isa
from perftrack.kernels.cuda.compiler import nvrtc_version
from perftrack.workflows.setup.doctor.diagnosis import Diagnosis, Level


def examine_compilers(backend: str | None) -> Iterator[Diagnosis]:
    """`backend` is that of the suite which `run` would measure."""
    yield from _c("warning" if backend == "cpu" else "note")
    try:
        yield Diagnosis("NVRTC", nvrtc_version())
    except Exception as error:  # the bindings have several ways to miss their library
        cause = "not installed" if isinstance(error, ImportError) else f"does not load: {error}"
        remedy = "the CUDA suite needs it; it comes with the extra cuda12 or cuda13"
        yield Diagnosis("NVRTC", cause, "warning" if backend == "cuda" else "note", remedy)


def _c(level: Level) -> Iterator[Diagnosis]:
    try:
        found = compiler.find_compiler()
        version = found.version.partition("\n")[0]
        yield Diagnosis("C compiler", f"{version}; CPU kernels use {isa.choose_isa().name}")
        compiler.load(isa.PROBE, (compiler.OPENMP, "-include", "omp.h"), found)
    except (Skip, BuildError, ValueError, OSError) as error:
        yield Diagnosis("C compiler", str(error), level, "the CPU suite cannot run until then")
