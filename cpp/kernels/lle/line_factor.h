// L U of I - W on a line, with the arguments of `line_product`, which must outlive it.
//
// Each row is one run of columns, and the runs only move forward. So nothing fills in, and there
// is nothing to order. Pivots stay on the diagonal, and the caller must check its results.
#pragma once

#include <vector>

#include "support/buffer.h"
#include "support/step.h"

namespace pm {

class LineFactor {
public:
    LineFactor(Input positions, View<const Index> windows, Input level, Input slope);

    // What `factorize` will allocate.
    Size bytes() const { return 8 * origins_.back(); }

    // Factors I - W + shift, and returns the number of negative pivots.
    Size factorize(double shift);

    // A step in the inverse, for a multiple of kPad columns.
    void step(const Step& step);

private:
    Size low(Size i) const { return windows_[2 * i]; }
    Size high(Size i) const { return windows_[2 * i + 1]; }
    double& entry(Size i, Size j) const { return values_[origins_[i] + j]; }
    void fill_row(Size i, double shift);

    Input positions_, level_, slope_;
    View<const Index> windows_;
    std::vector<Size> origins_;  // where each row's column 0 would lie, then the total
    Buffer<double> values_;      // the diagonal holds reciprocals
    Buffer<double> unknowns_;
};

}  // namespace pm
