// A few leading eigenpairs of a small semidefinite matrix with trace 1.
#pragma once

#include "support/buffer.h"

namespace pm {

class Leading {
public:
    // Rows are padded with zeros to `stride`.
    Leading(Size order, Size stride) : order_(order), stride_(stride) {}

    // Fills `count` of `values`, and returns the eigenvectors as rows. Returns null where the full
    // solver would be faster.
    const double* find(const double* matrix, Size count, double* values);

private:
    void randomize(Size first, Size end);
    void multiply(const double* from, Size rows, double* to) const;
    void orthonormalize(double* rows, Size count) const;
    void turn(Size count, double* values);
    bool by_powers(Size count, double* values);
    bool by_chebyshev(Size count, Size rows, double* values);

    Size order_, stride_;
    const double* matrix_ = nullptr;
    Buffer<double> storage_;
    double *basis_ = nullptr, *image_ = nullptr, *spare_ = nullptr, *small_ = nullptr;
};

}  // namespace pm
