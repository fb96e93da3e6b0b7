"""Products of float32 on the tensor cores, with each value split into two float16 halves."""
