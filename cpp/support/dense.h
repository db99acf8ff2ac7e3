// Dense algebra on raw arrays. Only dense.cpp sees Eigen, which keeps the build short.
#pragma once

#include "support/simd.h"

namespace pm {

// A column-major block of a larger array.
struct Block {
    double* data;
    Size stride;
    double& operator()(Size row, Size column) const { return data[row + column * stride]; }
    Block from(Size row, Size column) const { return {&(*this)(row, column), stride}; }
};

// c -= a b', with c of rows x columns.
void subtract_product(Block c, Block a, Block b, Size rows, Size columns, Size depth);

// The eigenvalues of a symmetric matrix, largest first. With `vectors`, the rows of `matrix`
// become the eigenvectors.
void symmetric_eigen(double* matrix, Size order, Size stride, double* values, bool vectors);

// out[i, j] = a[i] . b[j] for rows of `length`, a multiple of kPad. If `symmetric`, half is
// computed and mirrored.
void row_products(const double* a, Size a_rows, const double* b, Size b_rows, Size length,
                  double* out, Size stride, bool symmetric = false);

// Overwrites the upper triangle with U, where U'U is the matrix, holding the diagonal inverted.
// Rows are padded to kPad. An unknown whose pivot is below `tolerance` of its diagonal entry is
// fixed at zero, and the result is then false.
bool cholesky(double* matrix, Size order, Size stride, double tolerance);
void cholesky_solve(const double* factor, Size order, Size stride, double* vector);

inline double dot(const double* a, const double* b, Size padded_length) {
    Doubles total{};
    for (Size i = 0; i < padded_length; i += kLanes) total = fused(load(a + i), load(b + i), total);
    return sum(total);
}

// out = sum of factors[i] * rows[i].
inline void combine_rows(const double* factors, const double* rows, Size count, Size padded_length,
                         double* out) {
    for (Size at = 0; at < padded_length; at += kLanes) {
        Doubles even{}, odd{};
        const double* row = rows + at;
        Size i = 0;
        for (; i + 1 < count; i += 2, row += 2 * padded_length) {
            even = fused(splat(factors[i]), load(row), even);
            odd = fused(splat(factors[i + 1]), load(row + padded_length), odd);
        }
        if (i < count) even = fused(splat(factors[i]), load(row), even);
        store(out + at, even + odd);
    }
}

inline void add_scaled(double factor, const double* row, Size padded_length, double* out) {
    for (Size at = 0; at < padded_length; at += kLanes)
        store(out + at, fused(splat(factor), load(row + at), load(out + at)));
}

}  // namespace pm
