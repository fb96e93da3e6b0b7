// Folds each STRIDE × STRIDE patch of the padded images into one pixel of DEPTH elements, and the
// filters likewise. A thread writes 16 bytes. Bound by the L1's rate of single elements.
#include "cuda/grid.cuh"
#include "cuda/numbers.cuh"

constexpr int VECTOR = 16 / sizeof(In);

// `index` counts the vectors of the folded array, whose images are DOWN × ACROSS.
template <int HEIGHT, int WIDTH, int BORDER, int DOWN, int ACROSS>
void fold_vector(const In* from, In* to, unsigned index) {
  const unsigned pixel = index / (DEPTH / VECTOR), first = index % (DEPTH / VECTOR) * VECTOR;
  const unsigned image = pixel / (DOWN * ACROSS);
  const unsigned top = pixel / ACROSS % DOWN * STRIDE - BORDER;
  const unsigned left = pixel % ACROSS * STRIDE - BORDER;
  Pack<In, VECTOR> vector;
#pragma unroll
  for (int i = 0; i < VECTOR; ++i) {
    const unsigned within = (first + i) / CHANNELS, channel = (first + i) % CHANNELS;
    const unsigned y = top + within / STRIDE, x = left + within % STRIDE;
    const bool inside = within < STRIDE * STRIDE && y < HEIGHT && x < WIDTH;
    vector.at[i] = inside ? from[((image * HEIGHT + y) * WIDTH + x) * CHANNELS + channel] : In{};
  }
  pack_at<VECTOR>(to + index * VECTOR) = vector;
}

extern "C" __global__ void __launch_bounds__(THREADS)
fold(const In* images, const In* weights, In* folded_images, In* folded_weights) {
  constexpr int TAPS_H = ceil_div(FILTER_H, STRIDE), TAPS_W = ceil_div(FILTER_W, STRIDE);
  constexpr int DOWN = OUT_H + TAPS_H - 1, ACROSS = OUT_W + TAPS_W - 1;
  constexpr unsigned OF_WEIGHTS = FILTERS * TAPS_H * TAPS_W * (DEPTH / VECTOR);
  constexpr unsigned OF_IMAGES = IMAGES * DOWN * ACROSS * (DEPTH / VECTOR);
  const unsigned index = blockIdx.x * THREADS + threadIdx.x;
  begin_grid();
  if (index < OF_WEIGHTS) {
    constexpr unsigned VECTORS = TAPS_H * TAPS_W * (DEPTH / VECTOR);
    const unsigned filter = index / VECTORS;
    const In* from = weights + filter * WEIGHTS_PITCH;
    In* to = folded_weights + filter * VECTORS * VECTOR;
    fold_vector<FILTER_H, FILTER_W, 0, TAPS_H, TAPS_W>(from, to, index % VECTORS);
  } else if (index - OF_WEIGHTS < OF_IMAGES) {
    fold_vector<IN_H, IN_W, PADDING, DOWN, ACROSS>(images, folded_images, index - OF_WEIGHTS);
  }
}
