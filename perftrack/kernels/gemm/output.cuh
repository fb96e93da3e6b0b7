// The M×N result, and the epilogue on the way to it: bias, then residual, then activation.
#pragma once
#include "cuda/numbers.cuh"

// The parts of a divided K, always added in one order.
template <int COUNT, class Term> Pack<float, 4> total(Term term) {
  Pack<float, 4> sum = term(0);
#pragma unroll
  for (int i = 1; i < COUNT; ++i) {
    const Pack<float, 4> next = term(i);
#pragma unroll
    for (int j = 0; j < 4; ++j) sum.at[j] += next.at[j];
  }
  return sum;
}

struct Epilogue {
  const In* bias;
  const Out* residual;

  // COUNT neighbours in a row, all inside the result and aligned as a vector.
  template <int COUNT> void apply(float (&sums)[COUNT], int row, int column) const {
    if constexpr (BIAS) add(sums, bias + column);
    if constexpr (RESIDUAL) add(sums, residual + size_t(row) * N + column);
#pragma unroll
    for (float& sum : sums) sum = activate<Activation::ACTIVATION>(sum);
  }

  template <int COUNT, class T> static void add(float (&sums)[COUNT], const T* terms) {
    const auto read = load<COUNT>(terms);
#pragma unroll
    for (int i = 0; i < COUNT; ++i) sums[i] += widen(read.at[i]);
  }
};

struct Output {
  Out* values;
  Epilogue epilogue;

  // `column` is a multiple of COUNT. What lies outside the result is dropped.
  template <int COUNT> void store(int row, int column, Pack<float, COUNT> sums) const {
    if constexpr (N % COUNT == 0) {
      if (row >= M || column >= N) return;
      epilogue.apply(sums.at, row, column);
      Pack<Out, COUNT> rounded;
#pragma unroll
      for (int i = 0; i < COUNT; ++i) rounded.at[i] = narrow<Out>(sums.at[i]);
      pack_at<COUNT>(values + size_t(row) * N + column) = rounded;
    } else {
#pragma unroll
      for (int i = 0; i < COUNT; ++i) store<1>(row, column + i, {sums.at[i]});
    }
  }
};
