"""The sources of benchmarks, one module each."""
