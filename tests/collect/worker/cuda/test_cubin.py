import pytest

from perftrack.collect.worker.cuda.cubin import digest, instruction_mix, machine_code
from perftrack.kernels.cuda.compiler import compile_cubin, usage

pytest.importorskip("cuda.bindings.nvrtc")

SOURCE = """
extern "C" __global__ void probe(const float* x, float* y, int at) {
  __shared__ float staged[32];
  staged[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  float value = staged[at];
#pragma unroll
  for (int i = 0; i < TERMS; ++i) value = value * value + 1.0f;
#if INDEXED
  float table[1024];
  for (int i = 0; i < 1024; ++i) table[i] = value *= value;
  value = table[at];
#endif
  y[threadIdx.x] = value;
}
"""


@pytest.fixture
def compiled(tmp_path):
    def compile_probe(architecture="sm_90a", terms=5, indexed=0, comment=""):
        source = tmp_path / f"probe{len(comment)}.cu"
        source.write_text(comment + SOURCE)
        return compile_cubin(source, architecture, (("TERMS", terms), ("INDEXED", indexed)))

    return compile_probe


def code(cubin):
    return machine_code(cubin.read_bytes())["probe"]


@pytest.mark.parametrize("architecture", ["sm_75", "sm_80", "sm_89", "sm_90a"])
def test_instructions_are_counted_by_class(compiled, architecture):
    mix = instruction_mix(code(compiled(architecture)))
    assert mix.pop("total") > 10
    once = ("global-load", "global-store", "shared-load", "shared-store", "barrier")
    assert {name: n for name, n in mix.items() if n} == {"fp32": 5, **dict.fromkeys(once, 1)}


def test_local_memory_shows_in_the_report_and_in_the_code(compiled):
    cubin = compiled(indexed=1)
    assert usage(cubin).spill_bytes == 4096
    assert instruction_mix(code(cubin))["local-load"] == 1


def test_the_digest_follows_the_code_and_not_the_text(compiled):
    plain = digest(code(compiled()))
    assert digest(code(compiled(comment="// a remark\n"))) == plain
    assert digest(code(compiled(terms=6))) != plain


def test_what_is_no_cubin_has_no_code():
    assert machine_code(b".version 8.0\n") == {}
