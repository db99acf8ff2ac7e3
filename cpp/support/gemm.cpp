#include "support/gemm.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "support/parallel.h"

namespace pm {
namespace {

// A patch of c this large fills the registers.
constexpr Size kVectors = 3, kRows = kVectors * kLanes, kColumns = std::max<Size>(kLanes, 4);
constexpr Size kMostDepth = 256;      // a strip of b stays in the first cache
constexpr Size kTileEntries = 40960;  // and a tile's part of a in the second
constexpr Size kTileColumns = 192;
constexpr Size kLeastShared = Size{1} << 20;  // multiplications that are worth a second thread

// Copies rows [begin, end) into strips of `Width` rows, each contiguous and padded with zeros.
template <Size Width>
void pack_strips(Block from, Size begin, Size end, Size depth, double* to) {
    // Columns are read side by side, so that reads and writes both run on.
    constexpr Size kTogether = 8;
    for (Size first = 0; first < depth; first += kTogether) {
        for (Size row = begin; row < end; row += Width) {
            for (Size k = first; k < std::min(depth, first + kTogether); ++k) {
                for (Size i = 0; i < Width; i += kLanes) {
                    const Size left = std::max<Size>(end - row - i, 0);
                    store(to + row * depth + k * Width + i,
                          load_first(&from(left ? row + i : row, k), left, Doubles{}));
                }
            }
        }
    }
}

template <Size Vectors>
void patch(Block c, const double* a, const double* b, Size rows, Size columns, Size depth,
           bool fresh) {
    Doubles totals[kColumns][Vectors] = {};
    for (Size j = 0; j < columns; ++j)
        for (Size i = 0; i <= Vectors * kLanes; i += 8) __builtin_prefetch(&c(i, j), 1);
    for (Size k = 0; k < depth; ++k, a += kRows, b += kColumns) {
#pragma GCC unroll 8
        for (Size j = 0; j < kColumns; ++j) {
#pragma GCC unroll 3
            for (Size v = 0; v < Vectors; ++v)
                totals[j][v] = fused(load(a + v * kLanes), splat(b[j]), totals[j][v]);
        }
    }
#pragma GCC unroll 8
    for (Size j = 0; j < kColumns; ++j) {
        if (j == columns) return;
#pragma GCC unroll 3
        for (Size v = 0; v < Vectors; ++v) {
            double* to = &c(v * kLanes, j);
            const Size left = v + 1 < Vectors ? kLanes : rows - v * kLanes;
            store_first(to, left,
                        (fresh ? Doubles{} : load_first(to, left, Doubles{})) - totals[j][v]);
        }
    }
}

// Rows [top, bottom) and columns [first, last) of an update whose factors are packed.
void tile(const Update& update, Size top, Size bottom, Size first, Size last) {
    const Size depth = update.depth;
    for (Size column = first; column < last; column += kColumns) {
        const Size begin = update.trapezoid ? std::max(top, column / kRows * kRows) : top;
        for (Size row = begin; row < bottom; row += kRows) {
            const Size rows = std::min(kRows, bottom - row);
            const auto kernel = rows > 2 * kLanes ? patch<3> : rows > kLanes ? patch<2> : patch<1>;
            kernel(update.c.from(row, column), update.a.data + row * depth,
                   update.b.data + column * depth, rows, std::min(kColumns, last - column), depth,
                   update.fresh);
        }
    }
}

}  // namespace

void Gemm::apply(const Update& update) {
    const Size rows = update.rows, columns = update.columns;
    if (rows == 0 || columns == 0) return;
    const Size passes = (update.depth + kMostDepth - 1) / kMostDepth;
    const Size step = (update.depth + passes - 1) / passes;
    Update packed = update;
    // Growing in steps of two, the buffers seldom take fresh pages.
    packed.a.data = left_.reserve(Size(std::bit_ceil<std::uint64_t>((rows + kRows) * step)));
    packed.b.data = right_.reserve(Size(std::bit_ceil<std::uint64_t>((columns + kColumns) * step)));
    for (Size first = 0; first < update.depth; first += step, packed.fresh = false) {
        const Size depth = packed.depth = std::min(step, update.depth - first);
        const auto pack = [&](Size begin, Size end) {
            pack_strips<kRows>(update.a.from(0, first), begin, std::min(end, rows), depth,
                               packed.a.data);
            pack_strips<kColumns>(update.b.from(0, first), begin, std::min(end, columns), depth,
                                  packed.b.data);
        };
        if (rows * columns * depth < kLeastShared) {
            pack(0, std::max(rows, columns));
            tile(packed, 0, rows, 0, columns);
            continue;
        }
        // Both factors are packed in chunks of this height, which must hold whole strips of each.
        const Size height =
            round_up(std::min(kTileEntries / depth, rows / 4 + 1), std::lcm(kRows, kColumns));
        parallel_for(std::max(rows, columns), height, pack);
        const Size across = (columns + kTileColumns - 1) / kTileColumns;
        parallel_for((rows + height - 1) / height * across, 1, [&](Size place, Size) {
            const Size top = place / across * height, left = place % across * kTileColumns;
            tile(packed, top, std::min(rows, top + height), left,
                 std::min(columns, left + kTileColumns));
        });
    }
}

}  // namespace pm
