// One warpgroup's 64×WIDTH tensor-core product, 32 bytes deep, from shared memory (sm_90a).
#pragma once
#include "cuda/numbers.cuh"

// Describes an operand whose 128-byte rows are swizzled in groups of eight, as TMA writes them.
// `next_block` is the distance between blocks of 64 columns, where rows run along N and not K.
inline unsigned long long operand_at(unsigned address, unsigned next_block = 16) {
  constexpr unsigned long long SWIZZLE_128 = 1ull << 62, NEXT_EIGHT_ROWS = (1024ull >> 4) << 32;
  return SWIZZLE_128 | NEXT_EIGHT_ROWS | (next_block >> 4) << 16 | (address & 0x3ffff) >> 4;
}

inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
inline void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int PENDING> void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// Keeps the compiler from reading sums before the wait that they depend on.
template <int COUNT> void pin(float (&sums)[COUNT]) {
#pragma unroll
  for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
}

// The instruction names every sum. Its three inputs come first, so that all widths share a list.
#define NAMES_16 \
  "%3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18"
#define NAMES_32 NAMES_16 \
  ", %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34"
#define NAMES_48 NAMES_32 \
  ", %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50"
#define NAMES_64 NAMES_48 \
  ", %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66"
#define NAMES_80 NAMES_64 \
  ", %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82"
#define NAMES_96 NAMES_80 \
  ", %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98"
#define NAMES_112 NAMES_96 \
  ", %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114"
#define NAMES_128 NAMES_112 \
  ", %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127, %128, %129, %130"
#define FOUR(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define SIXTEEN(i) FOUR(i), FOUR(i + 4), FOUR(i + 8), FOUR(i + 12)
#define SUMS_16 SIXTEEN(0)
#define SUMS_32 SUMS_16, SIXTEEN(16)
#define SUMS_48 SUMS_32, SIXTEEN(32)
#define SUMS_64 SUMS_48, SIXTEEN(48)
#define SUMS_80 SUMS_64, SIXTEEN(64)
#define SUMS_96 SUMS_80, SIXTEEN(80)
#define SUMS_112 SUMS_96, SIXTEEN(96)
#define SUMS_128 SUMS_112, SIXTEEN(112)

#define WGMMA(width, count, kind, flags)                                             \
  asm volatile("{ .reg .pred keep; setp.ne.b32 keep, %2, 0;\n"                       \
               "wgmma.mma_async.sync.aligned.m64n" #width kind " {" NAMES_##count    \
               "}, %0, %1, keep, 1, 1" flags "; }"                                   \
               : "+l"(a), "+l"(b), "+r"(keep), SUMS_##count)
#define WGMMA_OF_WIDTH(kind, flags)                              \
  if constexpr (COUNT == 16) WGMMA(32, 16, kind, flags);         \
  else if constexpr (COUNT == 32) WGMMA(64, 32, kind, flags);    \
  else if constexpr (COUNT == 48) WGMMA(96, 48, kind, flags);    \
  else if constexpr (COUNT == 64) WGMMA(128, 64, kind, flags);   \
  else if constexpr (COUNT == 80) WGMMA(160, 80, kind, flags);   \
  else if constexpr (COUNT == 96) WGMMA(192, 96, kind, flags);   \
  else if constexpr (COUNT == 112) WGMMA(224, 112, kind, flags); \
  else WGMMA(256, 128, kind, flags)

// d = A B, plus d if `keep`. Warp w of the four has rows 16 w on; d[4 j] to d[4 j + 3] are laid out
// as the sums of one 16×8 mma.sync, for columns 8 j on.
template <class T, bool ALONG_K, int COUNT>
void wgmma(float (&d)[COUNT], unsigned long long a, unsigned long long b, int keep) {
  static_assert(COUNT % 16 == 0 && COUNT <= 128);
  static_assert(ALONG_K || sizeof(T) == 2, "only 16-bit operands can be read transposed");
  if constexpr (same<T, float>) { WGMMA_OF_WIDTH("k8.f32.tf32.tf32", ""); }
  else if constexpr (same<T, Half> && ALONG_K) { WGMMA_OF_WIDTH("k16.f32.f16.f16", ", 0, 0"); }
  else if constexpr (same<T, Half>) { WGMMA_OF_WIDTH("k16.f32.f16.f16", ", 0, 1"); }
  else if constexpr (ALONG_K) { WGMMA_OF_WIDTH("k16.f32.bf16.bf16", ", 0, 0"); }
  else { WGMMA_OF_WIDTH("k16.f32.bf16.bf16", ", 0, 1"); }
}
