#include "kernels/search/quantized.h"

#include <cmath>
#include <limits>

#include "support/parallel.h"

namespace pm {
namespace {

constexpr double kLongest = 46300;     // the product of two such lengths fits 31 bits
constexpr double kWidest = 32760;      // and a coordinate 15
constexpr double kLeastUnit = 1e-25;   // keeps the unit of a point at the centre a normal float
constexpr double kUnderflow = 1e-15;   // its square is more than flushing to zero can lose
constexpr double kRounder = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
constexpr double kArithmetic = 10 * 0x1p-24;  // more than float32 can lose of the squared norms

struct Rounded {
    float unit;
    double square, moved;  // the squared lengths of the rounded point, and of its error
};

// `out` needs room for a whole vector past the end.
Rounded round_point(const double* point, const double* centre, Size dimension, double scale,
                    std::int16_t* out) {
    using Shorts = std::int16_t __attribute__((vector_size(2 * kLanes)));
    const auto each_offset = [&](const auto& visit) {
        Size d = 0;
        for (; d + kLanes <= dimension; d += kLanes) visit(d, load(point + d) - load(centre + d));
        if (const Size left = dimension - d)
            visit(d,
                  load_first(point + d, left, Doubles{}) - load_first(centre + d, left, Doubles{}));
    };
    Doubles squares{}, widest{}, errors{};
    each_offset([&](Size, Doubles offset) {
        const Doubles x = offset * scale, square = x * x;
        squares += square;
        widest = most(widest, square);
    });
    // Rounding lengthens a point by up to half the diagonal of a cell.
    const double room = kLongest - std::sqrt(static_cast<double>(dimension)) / 2;
    const auto unit = static_cast<float>(
        std::max({std::sqrt(sum(squares)) / room, std::sqrt(most(widest)) / kWidest, kLeastUnit}));
    const double inverse = 1 / double{unit}, area = double{unit} * unit;
    squares = Doubles{};
    each_offset([&](Size d, Doubles offset) {
        __builtin_prefetch(point + d + 2 * dimension);
        const Doubles x = offset * scale * inverse, shifted = x + kRounder,
                      whole = shifted - kRounder;
        store(out + d, __builtin_convertvector(Longs(shifted), Shorts));
        squares += whole * whole;
        errors += (x - whole) * (x - whole);
    });
    return {unit, sum(squares) * area, sum(errors) * area};
}

}  // namespace

QuantizedPoints::QuantizedPoints(Input points, const double* centre, double scale)
    : count(points.rows()),
      depth((points.cols() + 1) / 2),
      values(round_up(count, kPanel) * depth),
      units(round_up(count, kPanel)),
      floors(units.size(), std::numeric_limits<float>::quiet_NaN()),
      slacks(units.size()),
      errors(units.size()) {
    const Size length = round_up(depth, kFloatLanes);
    const auto fill = [&](Size first, std::int16_t* rows) {
        for (Size i = first; i < std::min(first + kFloatLanes, count); ++i) {
            const Rounded point = round_point(points.row(i), centre, points.cols(), scale,
                                              rows + (i - first) * 2 * length);
            units[i] = point.unit;
            floors[i] = static_cast<float>(point.square * (1 - kArithmetic));
            slacks[i] = static_cast<float>(2 * kArithmetic * point.square);
            errors[i] = static_cast<float>(1.001 * std::sqrt(point.moved) + kUnderflow);
        }
        Pair* to = &values[first / kPanel * kPanel * depth + first % kPanel];
        for (Size d = 0; d < depth; d += kFloatLanes) {
            Pairs tile[kFloatLanes];
#pragma GCC unroll 16
            for (Size i = 0; i < kFloatLanes; ++i)
                tile[i] = load<Pairs>(rows + 2 * (i * length + d));
            transpose(tile);
#pragma GCC unroll 16
            for (Size e = 0; e < kFloatLanes; ++e)
                if (d + e < depth) store(to + (d + e) * kPanel, tile[e]);
        }
    };
    parallel_for(round_up(count, kPanel), kPanel * grain_for(2 * kPanel * depth),
                 [&](Size first, Size end) {
                     std::vector<std::int16_t> rows(kFloatLanes * 2 * length);
                     for (; first < end; first += kFloatLanes) fill(first, rows.data());
                 });
}

}  // namespace pm
