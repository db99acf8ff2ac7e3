// One routine for small problems in two layouts, chosen by its type of number, T.
//
// With T = double it solves one problem, and vectors run along the rows, which are padded. With
// T = Doubles it solves one problem in each lane, which suits those too small to fill a vector.
#pragma once

#include <algorithm>
#include <type_traits>

#include "support/parallel.h"
#include "support/simd.h"

namespace pm {

template <class T>
constexpr Size kProblems = std::is_same_v<T, double> ? 1 : kLanes;
template <class T>
constexpr Size kStep = kLanes / kProblems<T>;  // the entries of a row in one vector

template <class T>
constexpr Size padded(Size length) {
    return kProblems<T> == 1 ? round_up(length, kPad) : length;
}

template <class T>
inline T constant(double value) {
    return value - T{};
}

// Finishes a sum that was taken along a row, a vector at a time.
template <class T>
inline T row_total(Doubles partial) {
    if constexpr (kProblems<T> == 1) {
        return sum(partial);
    } else {
        return partial;
    }
}

template <class T>
inline double& in_lane(T& value, Size lane) {
    return reinterpret_cast<double*>(&value)[lane];
}

// Consecutive problems. Spare lanes repeat the last.
template <class T>
struct Batch {
    Size first, end;

    template <class Visitor>
    void each(const Visitor& visit) const {
        for (Size lane = 0; lane < kProblems<T>; ++lane)
            visit(lane, std::min(first + lane, end - 1));
    }

    // The first `count` entries of each problem's row.
    void read(Input from, Size count, T* to) const {
        each([&](Size lane, Size problem) {
            const double* row = from.row(problem);
            for (Size i = 0; i < count; ++i) in_lane(to[i], lane) = row[i];
        });
    }

    void write(T* from, Size count, Output to, Size offset = 0) const {
        each([&](Size lane, Size problem) {
            double* row = to.row(problem) + offset;
            for (Size i = 0; i < count; ++i) row[i] = in_lane(from[i], lane);
        });
    }
};

// Calls solve(batch) on a `Solver<T>` made from `arguments`, for problems of about `work` each.
template <template <class> class Solver, class T, class... Arguments>
void solve_batches(Size count, Size work, const Arguments&... arguments) {
    // Making a solver costs about as much as two batches.
    const Size batches =
        std::clamp(count / (32 * kProblems<T>), 4 + grain_for(work), 4 + 16 * grain_for(work));
    parallel_for(count, kProblems<T> * batches, [&](Size begin, Size end) {
        Solver<T> solver(arguments...);
        for (Size first = begin; first < end; first += kProblems<T>) solver.solve({first, end});
    });
}

}  // namespace pm
