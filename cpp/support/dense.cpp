#include "support/dense.h"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>

namespace pm {
namespace {

using Mapped = Eigen::Map<Eigen::MatrixXd, 0, Eigen::OuterStride<>>;

Mapped mapped(Block block, Size rows, Size columns) {
    return {block.data, rows, columns, Eigen::OuterStride<>(block.stride)};
}

template <int Order>
void fixed_eigen(Mapped matrix, double* values, bool vectors) {
    const Eigen::SelfAdjointEigenSolver<Eigen::Matrix<double, Order, Order>> solver(
        matrix, vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
    Eigen::Map<Eigen::VectorXd>(values, matrix.rows()) = solver.eigenvalues().reverse();
    if (vectors) matrix = solver.eigenvectors().rowwise().reverse();
}

template <int Rows, int Columns>
void product_tile(const double* a, const double* b, Size length, double* out, Size stride) {
    Doubles totals[Rows][Columns] = {};
    for (Size at = 0; at < length; at += kLanes) {
#pragma GCC unroll 4
        for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 4
            for (int j = 0; j < Columns; ++j)
                totals[i][j] =
                    fused(load(a + i * length + at), load(b + j * length + at), totals[i][j]);
        }
    }
#pragma GCC unroll 4
    for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 4
        for (int j = 0; j < Columns; ++j) out[i * stride + j] = sum(totals[i][j]);
    }
}

template <int Rows>
void product_strip(const double* a, const double* b, Size count, Size length, double* out,
                   Size stride) {
    Size j = 0;
    for (; j + 3 <= count; j += 3)
        product_tile<Rows, 3>(a, b + j * length, length, out + j, stride);
    for (; j < count; ++j) product_tile<Rows, 1>(a, b + j * length, length, out + j, stride);
}

}  // namespace

void subtract_product(Block c, Block a, Block b, Size rows, Size columns, Size depth) {
    mapped(c, rows, columns).noalias() -=
        mapped(a, rows, depth) * mapped(b, columns, depth).transpose();
}

void symmetric_eigen(double* matrix, Size order, Size stride, double* values, bool vectors) {
    const Mapped view = mapped({matrix, stride}, order, order);
    if (order == 2) return fixed_eigen<2>(view, values, vectors);
    if (order == 3) return fixed_eigen<3>(view, values, vectors);
    fixed_eigen<Eigen::Dynamic>(view, values, vectors);
}

void row_products(const double* a, Size a_rows, const double* b, Size b_rows, Size length,
                  double* out, Size stride, bool symmetric) {
    Size i = 0;
    for (; i + 3 <= a_rows; i += 3)
        product_strip<3>(a + i * length, b, symmetric ? i + 3 : b_rows, length, out + i * stride,
                         stride);
    for (; i < a_rows; ++i)
        product_strip<1>(a + i * length, b, symmetric ? i + 1 : b_rows, length, out + i * stride,
                         stride);
    if (!symmetric) return;
    for (i = 0; i < a_rows; ++i)
        for (Size j = 0; j < i; ++j) out[j * stride + i] = out[i * stride + j];
}

bool cholesky(double* matrix, Size order, Size stride, double tolerance) {
    bool definite = true;
    for (Size j = 0; j < order; ++j) {
        double* row = matrix + j * stride;
        const double diagonal = row[j];
        // Starting on a whole vector also rewrites entries left of the diagonal, which are unused.
        const Size first = j / kLanes * kLanes;
        std::fill(row + first, row + j, 0.0);
        for (Size at = first; at < order; at += kLanes) {
            Doubles even = load(row + at), odd{};
            const double* above = matrix;
            Size i = 0;
            for (; i + 1 < j; i += 2, above += 2 * stride) {
                even = fused(splat(-above[j]), load(above + at), even);
                odd = fused(splat(-above[stride + j]), load(above + stride + at), odd);
            }
            if (i < j) even = fused(splat(-above[j]), load(above + at), even);
            store(row + at, even + odd);
        }
        const bool sound = row[j] > tolerance * diagonal;
        const double inverse = sound ? 1 / std::sqrt(row[j]) : 0;
        definite = definite && sound;
        for (Size at = first; at < order; at += kLanes) store(row + at, load(row + at) * inverse);
        row[j] = inverse;
    }
    return definite;
}

void cholesky_solve(const double* factor, Size order, Size stride, double* vector) {
    for (Size j = 0; j < order; ++j) {
        const double* row = factor + j * stride;
        const double value = vector[j] *= row[j];
        for (Size i = j + 1; i < order; ++i) vector[i] -= value * row[i];
    }
    for (Size j = order - 1; j >= 0; --j) {
        const double value = vector[j] *= factor[j * stride + j];
        for (Size i = 0; i < j; ++i) vector[i] -= value * factor[i * stride + j];
    }
}

}  // namespace pm
