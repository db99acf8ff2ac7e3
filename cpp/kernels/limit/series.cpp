#include "kernels/limit/series.h"

#include <algorithm>
#include <cmath>

#include "support/buffer.h"
#include "support/parallel.h"
#include "support/require.h"
#include "support/simd.h"

namespace pm {
namespace {

Doubles size_of(Doubles u, Doubles v) { return (u < 0 ? -u : u) + (v < 0 ? -v : v); }

// One problem in each lane.
struct Series {
    explicit Series(Size terms) : terms(terms), u(terms), v(terms), coupling(terms) {}

    // Fills u and v from their first terms. Returns the lanes that converged.
    unsigned expand(const double* table, Doubles value, Doubles separation, Doubles exponent,
                    double tolerance) {
        const double *slope = table, *weight = table + terms, *angular = table + 2 * terms,
                     *drift = table + 3 * terms;
        coupling[0] = value * weight[0] + separation * angular[0];
        Doubles largest = size_of(u[0], v[0]);
        unsigned small[3] = {};
        for (used = 1; used < terms;) {
            const Size j = used++;
            coupling[j] = value * weight[j] + separation * angular[j];
            Doubles first{}, second{}, third{};
            for (Size i = 1; i <= j; ++i) {
                first = fused(splat(slope[i]), v[j - i], first);
                second = fused(coupling[i], u[j - i], second);
                third = fused(splat(drift[i]), v[j - i], third);
            }
            second += third;
            const Doubles order = exponent + static_cast<double>(j);
            const Doubles determinant = order * (order - drift[0]) - slope[0] * coupling[0];
            // It vanishes where the other solution's exponent is met: that solution is left out.
            const Doubles inverse =
                size_of(determinant, Doubles{}) > 1e-9 ? 1 / determinant : Doubles{};
            u[j] = ((order - drift[0]) * first + slope[0] * second) * inverse;
            v[j] = (coupling[0] * first + order * second) * inverse;
            const Doubles size = size_of(u[j], v[j]);
            largest = size > largest ? size : largest;
            // Three small terms in a row, since even and odd series skip every other one.
            small[j % 3] = at_most(size, tolerance * largest);
            if ((small[0] & small[1] & small[2]) == first_lanes(kLanes)) break;
        }
        return small[0] & small[1] & small[2];
    }

    Size terms, used = 0;
    Buffer<Doubles> u, v, coupling;
};

}  // namespace

void frobenius_chain(Input tables, Input problems, double tolerance, Output ends,
                     Output coefficients, View<std::uint8_t> unconverged) {
    const Size count = problems.rows(), segments = tables.rows(), terms = tables.shape[2];
    require(tables.is(segments, 4, terms) && terms > 0, "four series for each segment");
    require(problems.is(count, 5) && unconverged.is(count),
            "five numbers and a flag for each problem");
    require(ends.is(count, segments, 3) && coefficients.is_absent_or(count, segments, 2, terms),
            "outputs for each problem and segment");
    parallel_for(count, kPad * grain_for(segments * terms * terms), [&](Size begin, Size end) {
        Series series(terms);
        for (Size first = begin; first < end; first += kLanes) {
            const Size lanes = std::min(kLanes, end - first);
            Doubles given[5], log_scale{};
            for (Size field = 0; field < 5; ++field)
                for (Size lane = 0; lane < kLanes; ++lane)
                    given[field][lane] = problems.row(first + std::min(lane, lanes - 1))[field];
            series.u[0] = given[3];
            series.v[0] = given[4];
            unsigned converged = ~0U;
            for (Size segment = 0; segment < segments; ++segment) {
                converged &= series.expand(tables.row(segment), given[0], given[1],
                                           segment == 0 ? given[2] : Doubles{}, tolerance);
                Doubles u{}, v{};
                for (Size j = series.used - 1; j >= 0; --j) {
                    u += series.u[j];
                    v += series.v[j];
                }
                const Doubles size = size_of(u, v);
                for (Size lane = 0; lane < lanes; ++lane) {
                    log_scale[lane] += std::log(size[lane]);
                    double* at_end = ends.row(first + lane) + 3 * segment;
                    at_end[0] = u[lane] / size[lane];
                    at_end[1] = v[lane] / size[lane];
                    at_end[2] = log_scale[lane];
                    if (!coefficients) continue;
                    double* out = coefficients.row(first + lane) + 2 * terms * segment;
                    for (Size j = 0; j < terms; ++j) {
                        out[j] = j < series.used ? series.u[j][lane] : 0;
                        out[terms + j] = j < series.used ? series.v[j][lane] : 0;
                    }
                }
                series.u[0] = u / size;
                series.v[0] = v / size;
            }
            for (Size lane = 0; lane < lanes; ++lane)
                unconverged[first + lane] =
                    static_cast<std::uint8_t>(((converged >> lane) & 1U) == 0);
        }
    });
}

}  // namespace pm
