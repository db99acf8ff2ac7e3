#include "kernels/search/columns.h"

#include <bit>
#include <numeric>

namespace pm {

std::vector<Index> order_by_key(const std::vector<Index>& keys, Size limit) {
    const auto count = static_cast<Size>(keys.size());
    std::vector<Index> order(count);
    if (count <= 48) {
        for (Index i = 0; i < count; ++i) {
            Index rank = 0;
            for (Index j = 0; j < i; ++j) rank += static_cast<Index>(keys[j] <= keys[i]);
            for (Index j = i; j < count; ++j) rank += static_cast<Index>(keys[j] < keys[i]);
            order[rank] = i;
        }
        return order;
    }
    // A radix sort, with digits no wider than the count can fill.
    const auto width = [](Size value) {
        return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(value)));
    };
    const int passes = (width(limit) + width(count) - 1) / width(count);
    const int bits = (width(limit) + passes - 1) / passes;
    const Index digit = static_cast<Index>((Size{1} << bits) - 1);
    std::iota(order.begin(), order.end(), 0);
    std::vector<Index> next(count), starts;
    for (int shift = 0; shift < passes * bits; shift += bits) {
        starts.assign(Size{digit} + 2, 0);
        for (const Index key : keys) ++starts[((key >> shift) & digit) + 1];
        std::partial_sum(starts.begin(), starts.end(), starts.begin());
        for (const Index i : order) next[starts[(keys[i] >> shift) & digit]++] = i;
        order.swap(next);
    }
    return order;
}

}  // namespace pm
