// The widest vectors of the level that this file is compiled for.
//
// The build turns off contraction, so `a * b + c` rounds twice at every level and distances tie
// alike everywhere. Code that does not need that calls `fused`.
//
// The bindings are compiled once, at the baseline. So a kernel's entry point must be defined in
// a .cpp file: inline in a header, it would be built without the wider vectors.
#pragma once

#include <cstring>

#ifdef __SSE2__
#include <immintrin.h>
#endif

#include "support/view.h"

namespace pm {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

using Doubles = double __attribute__((vector_size(kVectorBytes)));
using Floats = float __attribute__((vector_size(kVectorBytes)));
using Longs = decltype(Doubles{} < Doubles{});
constexpr Size kLanes = kVectorBytes / 8;
constexpr Size kFloatLanes = kVectorBytes / 4;
constexpr Size kPad = 8;  // rows padded to this many doubles suit every level

template <class V = Doubles, class T>
inline V load(const T* from) {
    V value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

template <class T, class V>
inline void store(T* to, V value) {
    std::memcpy(to, &value, sizeof value);
}

inline Doubles splat(double value) { return value - Doubles{}; }
inline Floats splat(float value) { return value - Floats{}; }

#if defined(__AVX512F__)
inline Doubles fused(Doubles a, Doubles b, Doubles c) { return _mm512_fmadd_pd(a, b, c); }
inline Floats fused(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
inline unsigned at_most(Doubles a, Doubles b) { return _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ); }
inline unsigned at_most(Floats a, Floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
#elif defined(__AVX2__)
inline Doubles fused(Doubles a, Doubles b, Doubles c) { return _mm256_fmadd_pd(a, b, c); }
inline Floats fused(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
inline unsigned at_most(Doubles a, Doubles b) {
    return _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_LE_OQ));
}
inline unsigned at_most(Floats a, Floats b) {
    return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LE_OQ));
}
#else
template <class V>
inline V fused(V a, V b, V c) {
    return a * b + c;
}
// One bit for each lane in which a <= b.
template <class V>
inline unsigned at_most(V a, V b) {
    unsigned mask = 0;
    for (unsigned lane = 0; lane < sizeof a / sizeof a[0]; ++lane)
        mask |= static_cast<unsigned>(a[lane] <= b[lane]) << lane;
    return mask;
}
#endif

inline Doubles square_root(Doubles value) {
    for (Size lane = 0; lane < kLanes; ++lane) value[lane] = __builtin_sqrt(value[lane]);
    return value;
}

inline double sum(Doubles value) {
    using Pair = double __attribute__((vector_size(16)));
#if defined(__AVX512F__)
    const auto half = __builtin_shufflevector(value, value, 0, 1, 2, 3) +
                      __builtin_shufflevector(value, value, 4, 5, 6, 7);
#elif defined(__AVX2__)
    const auto half = value;
#endif
#ifdef __AVX2__
    const Pair pair =
        __builtin_shufflevector(half, half, 0, 1) + __builtin_shufflevector(half, half, 2, 3);
#else
    const Pair pair = value;
#endif
    return pair[0] + pair[1];
}

// The mask of the lanes that hold one of `remaining` items.
inline unsigned first_lanes(Size remaining) {
    return (1U << (remaining < kLanes ? remaining : kLanes)) - 1;
}

// Packs the lanes of `mask` to the front of both outputs, which need room for a whole vector.
inline Size pack(unsigned mask, Doubles values, const Index* ids, double* values_out,
                 Index* ids_out) {
#if defined(__AVX512F__)
    const auto lanes = static_cast<__mmask8>(mask);
    store(values_out, _mm512_maskz_compress_pd(lanes, values));
    store(ids_out, _mm256_maskz_compress_epi32(lanes, load<__m256i>(ids)));
    return __builtin_popcount(mask);
#else
    Size count = 0;
    for (Size lane = 0; lane < kLanes; ++lane) {
        values_out[count] = values[lane];
        ids_out[count] = ids[lane];
        count += (mask >> lane) & 1U;
    }
    return count;
#endif
}

// Calls f.operator()<D>() with the dimension as a constant up to 3, and with 0 above that.
template <class F>
inline void with_dimension(Size dimension, F&& f) {
    if (dimension == 1) return f.template operator()<1>();
    if (dimension == 2) return f.template operator()<2>();
    if (dimension == 3) return f.template operator()<3>();
    f.template operator()<0>();
}

}  // namespace pm
