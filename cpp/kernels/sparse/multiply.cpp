#include "kernels/sparse/multiply.h"

#include <vector>

#include "support/parallel.h"
#include "support/simd.h"

namespace pm {
namespace {

double row_times_vector(const Index* columns, const double* values, Size count, const double* x) {
    using Pair = double __attribute__((vector_size(16)));
    Pair first{}, second{};
    Size j = 0;
    for (; j + 4 <= count; j += 4) {
        first += load<Pair>(values + j) * Pair{x[columns[j]], x[columns[j + 1]]};
        second += load<Pair>(values + j + 2) * Pair{x[columns[j + 2]], x[columns[j + 3]]};
    }
    first += second;
    double total = first[0] + first[1];
    if (count & 2) total += values[j] * x[columns[j]] + values[j + 1] * x[columns[j + 1]];
    if (count & 1) total += values[count - 1] * x[columns[count - 1]];
    return total;
}

void row_times_block(const Index* columns, const double* values, Size count, Input x, double* out) {
    const Size width = x.cols();
    for (Size at = 0; at < width; at += kLanes) {
        Doubles total{};
        for (Size j = 0; j < count; ++j)
            total = fused(splat(values[j]),
                          load_first(&x[columns[j] * width + at], width - at, Doubles{}), total);
        store_first(out + at, width - at, total);
    }
}

}  // namespace

void csr_product(View<const Size> indptr, View<const Index> indices, Input values, Input x,
                 Output out) {
    const Size n = out.rows(), width = x.cols(), entries = indptr[n];
    parallel_for(n, grain_for(8 * entries / (n + 1) * (1 + width / 8)), [=](Size begin, Size end) {
        std::vector<double> ones;
        for (Size i = begin; i < end; ++i) {
            const Size first = indptr[i], count = indptr[i + 1] - first;
            if (!values && std::ssize(ones) < count) ones.resize(count, 1.0);
            const double* row = values ? values.data + first : ones.data();
            if (width == 1) {
                out[i] = row_times_vector(indices.data + first, row, count, x.data);
            } else {
                row_times_block(indices.data + first, row, count, x, &out[i * width]);
            }
        }
    });
}

}  // namespace pm
