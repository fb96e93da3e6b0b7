// Holds a stream until the host has queued the work behind it, which hides launch latency.
// Code that waits for the GPU would never open the gate, so it also opens by itself and says so.

struct Gate {
  int open;
  int timed_out;
};

__device__ unsigned long long nanoseconds() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

extern "C" __global__ void gate(volatile Gate* state, int patience_ms) {
  const unsigned long long deadline = nanoseconds() + patience_ms * 1000000ull;
  while (!state->open) {
    if (nanoseconds() > deadline) {
      state->timed_out = 1;
      return;
    }
  }
}

extern "C" __global__ void perftrack_nothing() {}
