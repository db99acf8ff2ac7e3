// Points rounded to 16-bit integers, each in a unit of its own. Their products are exact, and twice
// as fast as in float32.
#pragma once

#include <vector>

#include "support/buffer.h"
#include "support/simd.h"

namespace pm {

using Pair = std::uint32_t;  // two coordinates
using Pairs = Pair __attribute__((vector_size(kVectorBytes)));
using Sums = std::int32_t __attribute__((vector_size(kVectorBytes)));

constexpr Size kPanel = 2 * kFloatLanes;  // points in a panel

// Points less `centre`, times `scale`, in panels laid out for the product.
//
// Both floors - 2 * both units * product is at most the squared distance of two rounded points, and
// less than both slacks below it. Their true distance is within both errors of that distance.
struct QuantizedPoints {
    QuantizedPoints(Input points, const double* centre, double scale);

    Size count, depth;
    Buffer<Pair> values;
    std::vector<float> units, floors, slacks, errors;  // a floor is NaN in the padding
};

#ifdef __AVX512F__
// This is beyond x86-64-v4, though most processors with AVX-512 have it.
inline bool has_fused_pairs() { return __builtin_cpu_supports("avx512vnni"); }
#else
inline bool has_fused_pairs() { return false; }
#endif

// Adds to each lane the inner product of its two pairs. A sum may wrap on its way.
template <bool Fused>
inline Pairs add_products(Pairs total, Pairs a, Pairs b) {
#if defined(__AVX512F__)
    if constexpr (!Fused) return total + Pairs(_mm512_madd_epi16(__m512i(a), __m512i(b)));
    asm("vpdpwssd %2, %1, %0" : "+v"(total) : "v"(a), "v"(b));
    return total;
#elif defined(__AVX2__)
    return total + Pairs(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#elif defined(__SSE2__)
    return total + Pairs(_mm_madd_epi16(__m128i(a), __m128i(b)));
#else
    const auto high = [](Pairs pairs) { return Pairs(Sums(pairs) >> 16); };
    return total + high(a) * high(b) + high(a << 16) * high(b << 16);
#endif
}

}  // namespace pm
