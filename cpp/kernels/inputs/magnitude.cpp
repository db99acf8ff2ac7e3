#include "kernels/inputs/magnitude.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <limits>

#include "support/parallel.h"
#include "support/require.h"
#include "support/simd.h"

namespace pm {

double magnitude(Input values) {
    require(values.is_vector(), "a flat array");
    // Without their signs, doubles order as their bits do, and NaN comes after infinity.
    constexpr Size kUnsigned = std::numeric_limits<Size>::max();
    std::atomic<Size> largest{0};
    parallel_for(values.rows(), Size{1} << 17, [&](Size begin, Size end) {
        Size bits = 0;
        for (Size i = begin; i < end; ++i)
            bits = std::max(bits, load<Size>(&values[i]) & kUnsigned);
        Size seen = largest;
        while (seen < bits && !largest.compare_exchange_weak(seen, bits)) continue;
    });
    return std::bit_cast<double>(largest.load());
}

}  // namespace pm
