#include "kernels/sparse/richardson.h"

#include <utility>

#include "support/buffer.h"
#include "support/parallel.h"
#include "support/require.h"
#include "support/simd.h"

namespace pm {
namespace {

// A row of a block is one vector, or two where they are 16 bytes.
constexpr Size kPart = std::min(kFloatLanes, kRichardsonColumns);
using Part = float __attribute__((vector_size(4 * kPart)));

struct Matrix {
    View<const Size> indptr;
    View<const Index> indices;
    View<const float> values;

    bool is_square(Size n) const {
        return indptr.is(n + 1) && is_pattern(indptr, indices, n) && values.is(indices.rows());
    }

    // Calls emit(place, product) for each part of each row of this matrix times x.
    template <class Emit>
    void times(const float* x, const Emit& emit) const {
        const Size n = indptr.rows() - 1;
        parallel_for(n, grain_for(4 * indices.rows() / n), [&, *this, x](Size begin, Size end) {
            for (Size i = begin; i < end; ++i) {
                for (Size at = 0; at < kRichardsonColumns; at += kPart) {
                    const auto term = [&](Size entry) {
                        return values[entry] *
                               load<Part>(x + indices[entry] * kRichardsonColumns + at);
                    };
                    Part even{}, odd{};
                    Size entry = indptr[i];
                    for (const Size stop = indptr[i + 1]; entry + 1 < stop; entry += 2) {
                        even += term(entry);
                        odd += term(entry + 1);
                    }
                    if (entry < indptr[i + 1]) even += term(entry);
                    emit(i * kRichardsonColumns + at, even + odd);
                }
            }
        });
    }
};

}  // namespace

void richardson(View<const Size> indptr, View<const Index> indices, View<const float> values,
                View<const Size> outer_indptr, View<const Index> outer_indices,
                View<const float> outer_values, Input steps, View<const float> right,
                View<float> solution) {
    const Matrix inner{indptr, indices, values}, outer{outer_indptr, outer_indices, outer_values};
    const Size n = right.rows(), size = n * kRichardsonColumns;
    require(n > 0 && right.is(n, kRichardsonColumns) && solution.is(n, kRichardsonColumns),
            "two blocks of 8 columns");
    require(inner.is_square(n) && (!outer_values || outer.is_square(n)),
            "square matrices with a row for each of the block's");
    require(steps.is(steps.rows(), 2), "two numbers for each step");
    Buffer<float> first, second, between(outer_values ? size : 0);
    float *x = first.zeroed(size), *previous = second.zeroed(size);
    for (Size step = 0; step < steps.rows(); ++step) {
        const auto a = static_cast<float>(steps.row(step)[0]);
        const auto b = static_cast<float>(steps.row(step)[1]);
        const auto advance = [=](Size place, Part product) {
            const Part here = load<Part>(x + place), change = here - load<Part>(previous + place);
            store(previous + place, here + a * (load<Part>(&right[place]) - product) + b * change);
        };
        if (outer_values) {
            inner.times(x, [&](Size place, Part product) { store(&between[place], product); });
            outer.times(between.data(), advance);
        } else {
            inner.times(x, advance);
        }
        std::swap(x, previous);
    }
    std::copy_n(x, size, solution.data);
}

}  // namespace pm
