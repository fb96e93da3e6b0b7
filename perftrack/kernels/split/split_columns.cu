// Splits the columns of a LENGTH × COLUMNS matrix into rows of halves. A thread reads 32 values
// down one column, beside its neighbours, and writes them as one line. Bound by memory.
#include "split/halves.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
split_columns(const float* values, const float* maxima, Half* halves, float* scales) {
  constexpr unsigned LINES = ceil_div(LENGTH, LINE);
  const unsigned index = blockIdx.x * THREADS + threadIdx.x;
  // From the last rows back, since column_maxima left those in the L2.
  const unsigned column = index % COLUMNS, first = (LINES - 1 - index / COLUMNS) * LINE;
  begin_grid();
  if (index >= LINES * COLUMNS) return;
  float line[LINE / 8][8], largest = 0;
#pragma unroll
  for (int i = 0; i < LINE; ++i) {
    const bool inside = LENGTH % LINE == 0 || first + i < LENGTH;
    line[i / 8][i % 8] = inside ? values[(first + i) * COLUMNS + column] : 0;
  }
#pragma unroll
  for (int part = 0; part < PARTS; ++part)
    largest = fmaxf(largest, maxima[part * COLUMNS + column]);
  const Scale scale(largest);
  if (first == 0) scales[column] = scale.value();
#pragma unroll
  for (int i = 0; i < LINE / 8; ++i)
    scale.store(halves + size_t(column) * 2 * LINE * LINES, first + 8 * i, line[i]);
}
