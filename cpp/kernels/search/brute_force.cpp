#include "kernels/search/brute_force.h"

#include <atomic>
#include <bit>
#include <optional>

namespace pm {
namespace {

constexpr Size kRows = kVectorBytes == 64 ? 8 : 4;  // rows of a tile that fits the registers
constexpr Size kMostBlock = 256;                    // points whose panels stay in cache together
constexpr Size kCachedValues = Size{1} << 15;       // of float64 rows
constexpr float kUnbounded = std::numeric_limits<float>::infinity();

float rounded_up(double distance) {
    return static_cast<float>(std::min(distance * (1 + 1e-6), 1e19));
}

// Keeps, for each query, every point whose lower bound is under the k-th least upper bound. Bounds
// and limits are on the scaled distance plus the query's own error.
class NearestSink {
public:
    NearestSink(Input points, Input queries, const QuantizedPoints& columns,
                const QuantizedPoints& rows, Size k, double scale)
        : limits(round_up(rows.count, kPanel), kUnbounded),
          points_(points),
          queries_(queries),
          columns_(columns),
          rows_(rows),
          k_(k),
          capacity_(round_up(2 * k + 8, kFloatLanes)),
          scale_(scale),
          counts_(rows.count),
          settled_(rows.count, kInfinity),
          lowers_(rows.count * capacity_),
          uppers_(rows.count * capacity_),
          ids_(rows.count * capacity_) {}

    void offer(Size query, Size point, float square) {
        const float slack = rows_.slacks[query] + columns_.slacks[point];
        const float error = columns_.errors[point];
        float lower = std::sqrt(std::max(square, 0.0F)) - error;
        float upper =
            (std::sqrt(std::max(square + slack, 0.0F)) + error + 2 * rows_.errors[query]) *
            (1 + 1e-6F);
        // Once the filter has failed a query it will again, so its candidates are measured at once.
        if (settled_[query] < kInfinity) {
            const double exact =
                squared_distance(queries_.row(query), points_.row(point), points_.cols());
            if (exact > settled_[query]) return;
            bound(query, std::sqrt(exact), lower, upper);
        }
        const Size at = query * capacity_ + counts_[query];
        lowers_[at] = lower;
        uppers_[at] = upper;
        ids_[at] = static_cast<Index>(point);
        if (++counts_[query] < capacity_) return;
        prune(query);
        if (counts_[query] > (k_ + 3 * capacity_) / 4) settle(query);
    }

    // Calls take(query) when `nearest` holds its answer.
    template <class Take>
    void measure(Size begin, Size end, Nearest& nearest, const Take& take) {
        // Queries that share most of their candidates take them a cacheful of points at a time.
        const Size n = points_.rows(), cached = 1 + kCachedValues / points_.cols();
        const Size span = cached * k_ >= 4 * n ? cached : n;
        const Buffer<double> squares((end - begin) * capacity_);
        std::vector<Size> done(end - begin);
        for (Size query = begin; query < end; ++query) prune(query);
        for (Size stop = span; stop < n + span; stop += span) {
            for (Size query = begin; query < end; ++query) {
                const Index* ids = &ids_[query * capacity_];
                Size at = done[query - begin];
                for (; at < counts_[query] && ids[at] < stop; ++at)
                    squares[(query - begin) * capacity_ + at] =
                        squared_distance(queries_.row(query), points_.row(ids[at]), points_.cols());
                done[query - begin] = at;
            }
        }
        for (Size query = begin; query < end; ++query) {
            nearest.start(kInfinity);
            for (Size at = 0; at < counts_[query]; ++at)
                nearest.offer(squares[(query - begin) * capacity_ + at],
                              ids_[query * capacity_ + at]);
            nearest.finish();
            take(query);
        }
    }

    std::vector<float> limits;

private:
    void bound(Size query, double distance, float& lower, float& upper) const {
        upper = rounded_up(distance * scale_ + rows_.errors[query]);
        lower = upper * (1 - 1e-5F);
    }

    // Any value with k upper bounds at or below it will do, so bisection can stop early.
    void prune(Size query) {
        float *lowers = &lowers_[query * capacity_], *uppers = &uppers_[query * capacity_];
        Index* ids = &ids_[query * capacity_];
        const Size count = counts_[query];
        std::fill(uppers + count, uppers + capacity_, kUnbounded);
        // Non-negative floats order as their bits do, and the compiler vectorises integers.
        Index low_bits = std::bit_cast<Index>(kUnbounded), high_bits = 0;
        for (Size i = 0; i < count; ++i) {
            const Index bits = std::max(load<Index>(uppers + i), 0);
            low_bits = std::min(low_bits, bits);
            high_bits = std::max(high_bits, bits);
        }
        auto low = std::bit_cast<float>(low_bits), high = std::bit_cast<float>(high_bits);
        for (int step = 0; step < 12; ++step) {
            const float middle = 0.5F * (low + high);
            Size under = 0;
            for (Size i = 0; i < capacity_; i += kFloatLanes)
                under += __builtin_popcount(at_most(load<Floats>(uppers + i), splat(middle)));
            (under >= k_ ? high : low) = middle;
            if (under == k_) break;
        }
        const float limit = limits[query] = std::min(limits[query], high);
        Size kept = 0;
        for (Size i = 0; i < count; i += kFloatLanes) {
            const unsigned mask = at_most(load<Floats>(lowers + i), splat(limit)) &
                                  ((1U << std::min(kFloatLanes, count - i)) - 1);
            compress(mask, lowers + i, lowers + kept);
            compress(mask, uppers + i, uppers + kept);
            compress(mask, ids + i, ids + kept);
            kept += __builtin_popcount(mask);
        }
        counts_[query] = kept;
    }

    // The filter cannot tell these apart, so float64 picks the k that stay.
    void settle(Size query) {
        Nearest nearest(k_);
        measure(query, query + 1, nearest, [](Size) {});
        for (Size i = 0, at = query * capacity_; i < k_; ++i, ++at) {
            bound(query, nearest.distance(i), lowers_[at], uppers_[at]);
            ids_[at] = nearest.id(i);
        }
        counts_[query] = k_;
        settled_[query] = std::pow(nearest.distance(k_ - 1), 2) * (1 + 1e-14);
        limits[query] = std::min(limits[query], uppers_[query * capacity_ + k_ - 1]);
    }

    Input points_, queries_;
    const QuantizedPoints &columns_, &rows_;
    Size k_, capacity_;
    double scale_;
    std::vector<Size> counts_;
    std::vector<double> settled_;  // a bound on the k-th square, once one has been measured
    Buffer<float> lowers_, uppers_;
    Buffer<Index> ids_;
};

void write(const Balls& balls, Size query, Size place, Index point, double square) {
    require(place < balls.indptr[query + 1] - balls.indptr[query],
            "the counts of this search in indptr");
    balls.indices[balls.indptr[query] + place] = point;
    if (balls.distances) balls.distances[balls.indptr[query] + place] = std::sqrt(square);
}

struct BallSink {
    Input points, queries;
    const Balls& balls;
    std::vector<float> limits;
    std::vector<Size> counts;
    std::vector<BruteForceBalls::Members>& kept;
    std::atomic<Size> room{Size{1} << 24};  // for members to keep

    void offer(Size query, Size point, float /*square*/) {
        if (!balls.queries && !balls.keep_self && query == point) return;
        const double square =
            squared_distance(queries.row(query), points.row(point), points.cols());
        if (square > balls.radii[query] * balls.radii[query]) return;
        const Size place = counts[query]++;
        if (balls.indices) return write(balls, query, place, static_cast<Index>(point), square);
        // Room is taken as a row doubles, since the threads share the counter.
        if (std::has_single_bit(static_cast<std::uint64_t>(place))) room -= place;
        if (room >= 0) kept[query].emplace_back(static_cast<Index>(point), square);
    }
};

// One tile of the product, tested against the limits while it is still in registers.
template <bool Fused, class Sink>
void filter_tile(const QuantizedPoints& rows, Size row, const QuantizedPoints& columns, Size column,
                 bool mirror, Sink& sink) {
    const Size depth = rows.depth;
    const Pair* a = &rows.values[row / kPanel * kPanel * depth + row % kPanel];
    const Pair* b = &columns.values[column * depth];
    Pairs products[kRows][2] = {};
    for (Size d = 0; d < depth; ++d, a += kPanel, b += kPanel) {
        const auto first = load<Pairs>(b), second = load<Pairs>(b + kFloatLanes);
#pragma GCC unroll 8
        for (Size r = 0; r < kRows; ++r) {
            products[r][0] = add_products<Fused>(products[r][0], a[r] + Pairs{}, first);
            products[r][1] = add_products<Fused>(products[r][1], a[r] + Pairs{}, second);
        }
    }
    float lowers[kRows][kPanel];
    unsigned forward[kRows] = {}, backward[kRows] = {}, any = 0;
#pragma GCC unroll 8
    for (Size r = 0; r < kRows; ++r) {
#pragma GCC unroll 2
        for (Size half = 0; half < 2; ++half) {
            const Size first = column + half * kFloatLanes;
            const Floats floors = load<Floats>(&columns.floors[first]) + rows.floors[row + r];
            const Floats product = __builtin_convertvector(Sums(products[r][half]), Floats) *
                                   load<Floats>(&columns.units[first]);
            const Floats lower = fused(splat(-2 * rows.units[row + r]), product, floors);
            store(&lowers[r][half * kFloatLanes], lower);
            const Floats ahead = sink.limits[row + r] + load<Floats>(&columns.errors[first]);
            forward[r] |= at_most(lower, ahead * ahead) << (half * kFloatLanes);
            if (!mirror) continue;
            const Floats back = load<Floats>(&sink.limits[first]) + rows.errors[row + r];
            backward[r] |= at_most(lower, back * back) << (half * kFloatLanes);
        }
        any |= static_cast<unsigned>((forward[r] | backward[r]) != 0) << r;
    }
    for (; any; any &= any - 1) {
        const Size r = __builtin_ctz(any);
        for (unsigned mask = forward[r]; mask; mask &= mask - 1)
            sink.offer(row + r, column + __builtin_ctz(mask), lowers[r][__builtin_ctz(mask)]);
        for (unsigned mask = backward[r]; mask; mask &= mask - 1)
            sink.offer(column + __builtin_ctz(mask), row + r, lowers[r][__builtin_ctz(mask)]);
    }
}

std::vector<double> checked_centre(Input centre, Size dimension) {
    require(centre.is(dimension), "a centre as wide as the points");
    return {centre.data, centre.data + dimension};
}

}  // namespace

BruteForce::BruteForce(Input points, Input centre, double scale)
    : points_(checked_points(points)),
      centre_(checked_centre(centre, points.cols())),
      scale_(scale),
      quantized_(points, centre.data, scale) {}

template <class Sink>
void BruteForce::sweep(const QuantizedPoints& rows, bool symmetric, Sink& sink) const {
    // Few points are cut finer, to leave every thread a share.
    const Size block = std::clamp(round_up(rows.count / 16, kPanel), kPanel, kMostBlock);
    const auto tile = has_fused_pairs() ? filter_tile<true, Sink> : filter_tile<false, Sink>;
    const auto filter_blocks = [&](Size row, Size row_end, Size column, bool mirror) {
        for (Size c = column; c < std::min(column + block, quantized_.count); c += kPanel)
            for (Size r = row; r < std::min(row_end, rows.count); r += kRows)
                tile(rows, r, quantized_, c, mirror, sink);
    };
    if (!symmetric) {
        // Each share reads all the points, so there are no more shares than the threads need.
        const Size shares = round_up(rows.count / kMostBlock + 1, call_context().threads);
        parallel_for(rows.count, round_up(rows.count / shares + 1, kRows), [&](Size row, Size end) {
            for (Size column = 0; column < quantized_.count; column += block) {
                filter_blocks(row, end, column, false);
                if (column % kMostBlock == 0) poll_interrupt();
            }
        });
        return;
    }
    // Each pair of blocks is multiplied once and serves both. Blocks i and j meet in round i + j,
    // so no two threads ever share a block, and each block meets the others in ascending order.
    const Size blocks = (rows.count + block - 1) / block;
    for (Size round = 0; round < 2 * blocks - 1; ++round) {
        const Size first = std::max<Size>(0, round - blocks + 1);
        parallel_for(round / 2 - first + 1, 1, [&](Size task, Size) {
            const Size i = first + task, j = round - i;
            filter_blocks(i * block, (i + 1) * block, j * block, i != j);
        });
    }
}

void BruteForce::nearest(Input queries, Output distances, View<Size> indices) const {
    const Size n = points_.rows();
    check_nearest(count_queries(queries, n, points_.cols()), queries ? n : n - 1, distances,
                  indices);
    std::optional<QuantizedPoints> own;
    const QuantizedPoints& rows =
        queries ? own.emplace(queries, centre_.data(), scale_) : quantized_;
    const Size k = indices.cols() + (queries ? 0 : 1);
    NearestSink sink(points_, queries ? queries : points_, quantized_, rows, k, scale_);
    sweep(rows, !queries, sink);
    const Size together = std::min(rows.count / 8 + 1, kCachedValues / points_.cols() + 1);
    const Size grain = std::max(std::min<Size>(together, 64), grain_for(k * (points_.cols() + 32)));
    parallel_for(rows.count, grain, [&](Size begin, Size end) {
        Nearest nearest(k);
        sink.measure(begin, end, nearest, [&](Size query) {
            nearest.write(queries ? -1 : static_cast<Index>(query), distances.row(query),
                          indices.row(query));
        });
    });
}

void BruteForceBalls::balls(const Balls& balls) {
    const Input points = search_.points_;
    balls.check(points.rows(), points.cols());
    if (balls.indices && !kept_.empty()) {
        require(balls.radii.rows() == std::ssize(kept_), "the queries of the last count");
        for (Size query = 0; query < std::ssize(kept_); ++query) {
            Size place = 0;
            for (const auto& [point, square] : kept_[query])
                write(balls, query, place++, point, square);
        }
        return;
    }
    const double scale = search_.scale_;
    std::optional<QuantizedPoints> own;
    const QuantizedPoints& rows = balls.queries
                                      ? own.emplace(balls.queries, search_.centre_.data(), scale)
                                      : search_.quantized_;
    kept_.assign(balls.indices ? 0 : rows.count, {});
    BallSink sink{points,
                  balls.queries ? balls.queries : points,
                  balls,
                  std::vector<float>(round_up(rows.count, kPanel)),
                  std::vector<Size>(rows.count),
                  kept_};
    for (Size i = 0; i < rows.count; ++i)
        sink.limits[i] = rounded_up(balls.radii[i] * scale + rows.errors[i]);
    search_.sweep(rows, !balls.queries, sink);
    if (!balls.indices) std::copy(sink.counts.begin(), sink.counts.end(), &balls.indptr[1]);
    if (sink.room < 0) kept_.clear();
}

}  // namespace pm
