// A float as two halves (Ootomo and Yokota, 2022): x = scale × (high + low), to 22 bits or more.
//
// A row shares one scale, a power of two that brings its largest value just under 2^15. Values down
// to 2^-17 of that one keep all their bits. A line of 128 bytes holds 32 highs, then their lows, so
// a split row takes the room of its floats, filled up with zeros to whole lines.
#pragma once
#include "cuda/grid.cuh"
#include "cuda/numbers.cuh"

constexpr int LINE = 32;

inline bool is_finite(float x) { return fabsf(x) <= 0x1.fffffep127f; }
inline float largest_finite(float largest, float x) {
  return is_finite(x) ? fmaxf(largest, fabsf(x)) : largest;
}

struct Scale {
  int exponent;  // of the scale, from -126 on, so that it and its inverse are normal numbers

  explicit Scale(float largest) : exponent(max(int(__float_as_uint(largest) >> 23) - 141, -126)) {}
  float value() const { return __uint_as_float((127 + exponent) << 23); }

  // Lows never meet lows, and only a zero has a high of zero. So an infinity, as a low beside a
  // high of its sign, gives exactly the infinities and NaN that the product of floats would.
  void split(float x, Half& high, Half& low) const {
    const float scaled = x * __uint_as_float((127 - exponent) << 23);
    high = narrow<Half>(is_finite(x) ? scaled : copysignf(1, x));
    high.bits |= x != 0 && widen(high) == 0;
    low = narrow<Half>(scaled - widen(high));
  }

  // COUNT neighbours of a row, from its column `first` on.
  template <int COUNT> void store(Half* row, unsigned first, const float (&values)[COUNT]) const {
    Pack<Half, COUNT> highs, lows;
#pragma unroll
    for (int i = 0; i < COUNT; ++i) split(values[i], highs.at[i], lows.at[i]);
    Half* to = row + first / LINE * 2 * LINE + first % LINE;
    pack_at<COUNT>(to) = highs;
    pack_at<COUNT>(to + LINE) = lows;
  }
};
