#include "kernels/affine/triangle.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "support/buffer.h"
#include "support/parallel.h"
#include "support/require.h"
#include "support/simd.h"

namespace pm {
namespace {

constexpr Size kVectors = kVectorBytes == 64 ? 8 : 6;  // two columns of a block fill the registers
constexpr Size kRows = kVectors * kLanes;
constexpr double kLeastSquare = 1e-280;  // below this, underflow would bend the reflection

using Triangle = std::vector<double>;

struct Data {
    Input points, targets, weights;

    Size width() const { return points.cols() + targets.cols(); }
    double weight(Size i) const { return weights ? weights[i] : 1; }

    // Calls visit(part, the column that it starts at).
    template <class Visitor>
    void each_part(const Visitor& visit) const {
        visit(points, 0);
        visit(targets, points.cols());
    }
};

// Sums are of differences from the heaviest row, so that a large common offset costs no digits.
void find_means(const Data& data, double* means) {
    const Size n = data.points.rows(), width = data.width(), grain = 16 * grain_for(8 * width);
    const Size heaviest =
        data.weights ? std::max_element(data.weights.data, data.weights.row(n)) - data.weights.data
                     : 0;
    const Size shares = (n + grain - 1) / grain;
    std::vector<double> sums(shares * (width + 1));
    parallel_for(n, grain, [&](Size begin, Size end) {
        std::vector<double> own(width + kLanes);
        double total = 0;
        for (Size first = begin; first < end; first += kRows) {
            const Size last = std::min(end, first + kRows);
            data.each_part([&](Input part, Size column) {
                for (Size a = 0; a < part.cols(); a += kLanes) {
                    const auto row = [&](Size i) {
                        return load_first(part.row(i) + a, part.cols() - a, Doubles{});
                    };
                    const Doubles origin = row(heaviest);
                    Doubles offsets{};
                    for (Size i = first; i < last; ++i)
                        offsets = fused(splat(data.weight(i)), row(i) - origin, offsets);
                    store(&own[column + a], load(&own[column + a]) + offsets);
                }
            });
            for (Size i = first; data.weights && i < last; ++i) total += data.weights[i];
        }
        own[width] = data.weights ? total : static_cast<double>(end - begin);
        std::copy_n(own.data(), width + 1, &sums[begin / grain * (width + 1)]);
    });
    for (Size share = 1; share < shares; ++share)
        for (Size a = 0; a <= width; ++a) sums[a] += sums[share * (width + 1) + a];
    data.each_part([&](Input part, Size column) {
        for (Size a = 0; a < part.cols(); ++a)
            means[column + a] = part.row(heaviest)[a] + sums[column + a] / sums[width];
    });
}

class Reducer {
public:
    Reducer(const Data& data, const double* means)
        : data_(data),
          means_(means),
          order_(data.points.cols()),
          width_(data.width()),
          block_((width_ + kLanes) * kVectors) {}

    // By halves, since rounding would build up in one triangle that took block after block.
    Triangle reduce(Size begin, Size end) {
        if (end - begin > std::max(16 * kRows, 8 * width_)) {
            const Size middle = begin + round_up((end - begin) / 2, kRows);
            Triangle whole = reduce(begin, middle);
            merge(whole, reduce(middle, end));
            return whole;
        }
        Triangle triangle(order_ * width_);
        for (Size first = begin; first < end; first += kRows) {
            load_rows(first, end);
            absorb(triangle, 0);
        }
        return triangle;
    }

    void merge(Triangle& whole, const Triangle& other) {
        for (Size first = 0; first < order_; first += kRows) {
            block_.zeroed(width_ * kVectors);
            for (Size i = 0; i < std::min(kRows, order_ - first); ++i)
                for (Size a = first + i; a < width_; ++a)
                    block_[a * kVectors + i / kLanes][i % kLanes] = other[(first + i) * width_ + a];
            absorb(whole, first);
        }
    }

private:
    void load_rows(Size first, Size end) {
        for (Size v = 0; v < kVectors; ++v, first += kLanes) {
            const Size count = std::clamp<Size>(end - first, 0, kLanes);
            Doubles roots{};
            for (Size lane = 0; lane < count; ++lane) roots[lane] = data_.weight(first + lane);
            if (data_.weights) roots = square_root(roots);
            data_.each_part([&](Input part, Size column) {
                for (Size a = 0; a < part.cols(); a += kLanes) {
                    Doubles tile[kLanes];
#pragma GCC unroll 8
                    for (Size lane = 0; lane < kLanes; ++lane)
                        tile[lane] = load_first(part.row(std::min(first + lane, end - 1)) + a,
                                                part.cols() - a, Doubles{});
                    transpose(tile);
#pragma GCC unroll 8
                    for (Size e = 0; e < kLanes; ++e)
                        if (a + e < part.cols())
                            block_[(column + a + e) * kVectors + v] =
                                (tile[e] - means_[column + a + e]) * roots;
                }
            });
        }
    }

    static double dot(const Doubles* a, const Doubles* b) {
        Doubles even{}, odd{};
#pragma GCC unroll 4
        for (Size v = 0; v < kVectors; v += 2) {
            even = fused(a[v], b[v], even);
            odd = fused(a[v + 1], b[v + 1], odd);
        }
        return sum(even + odd);
    }

    // One Householder reflection for each column, between its row of the triangle and the block.
    void absorb(Triangle& triangle, Size first_column) const {
        for (Size j = first_column; j < order_; ++j) {
            Doubles pivot[kVectors];
            std::copy_n(&block_[j * kVectors], kVectors, pivot);
            const double square = dot(pivot, pivot);
            if (square < kLeastSquare) continue;
            double* row = &triangle[j * width_];
            const double length = -std::copysign(std::sqrt(row[j] * row[j] + square), row[j]);
            const double head = row[j] - length, scale = 1 / (length * head);
            row[j] = length;
            for (Size a = j + 1; a < width_; ++a) {
                Doubles* column = &block_[a * kVectors];
                const double share = (head * row[a] + dot(pivot, column)) * scale;
#pragma GCC unroll 8
                for (Size v = 0; v < kVectors; ++v)
                    column[v] = fused(splat(share), pivot[v], column[v]);
                row[a] += share * head;
            }
        }
        if (order_ > 100) poll_interrupt();
    }

    const Data& data_;
    const double* means_;
    Size order_, width_;
    Buffer<Doubles> block_;  // column by column
};

}  // namespace

void centred_triangle(Input points, Input targets, Input weights, Output means, Output triangle) {
    const Data data{points, targets, weights};
    const Size n = points.rows(), width = data.width();
    require(points.is_matrix() && n > 0 && targets.is(n, targets.cols()) && weights.is_absent_or(n),
            "targets and a weight for each point");
    require(means.is(width) && triangle.is_absent_or(points.cols(), width),
            "outputs as wide as the points and targets together");
    find_means(data, means.data);
    if (!triangle) return;
    const Size least_rows = std::max(2 * width, 4 * grain_for(width * (width + 32)));
    Size shares = 1;
    while (shares < 64 && n >= 2 * shares * least_rows) shares *= 2;
    std::vector<Triangle> parts(shares);
    parallel_for(shares, 1, [&](Size i, Size) {
        parts[i] = Reducer(data, means.data).reduce(n * i / shares, n * (i + 1) / shares);
    });
    for (Size step = 1; step < shares; step *= 2) {
        parallel_for(shares / (2 * step), 1, [&](Size i, Size) {
            Reducer(data, means.data).merge(parts[2 * step * i], parts[2 * step * i + step]);
        });
    }
    std::ranges::copy(parts[0], triangle.data);
}

}  // namespace pm
