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

template <int Rows, int Columns, class T>
void product_tile(const T* a, const T* b, Size length, T* out, Size stride) {
    Doubles totals[Rows][Columns] = {};
    for (Size at = 0; at < length; at += kStep<T>) {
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
        for (int j = 0; j < Columns; ++j) out[i * stride + j] = row_total<T>(totals[i][j]);
    }
}

template <int Rows, class T>
void product_strip(const T* a, const T* b, Size count, Size length, T* out, Size stride) {
    Size j = 0;
    for (; j + 3 <= count; j += 3)
        product_tile<Rows, 3>(a, b + j * length, length, out + j, stride);
    for (; j < count; ++j) product_tile<Rows, 1>(a, b + j * length, length, out + j, stride);
}

// One Jacobi rotation, in the lanes that need it. The others are left exactly as they were, so a
// result does not depend on its batch.
bool rotate(Doubles* matrix, Size order, Size stride, Size p, Size q, Doubles* vectors) {
    Doubles *first = matrix + p * stride, *second = matrix + q * stride;
    const Doubles link = first[q], negligible = splat(1e-34);
    if (at_most(negligible, link * link) == 0) return false;
    const auto active = negligible <= link * link;
    const Doubles half = (second[q] - first[p]) / 2,
                  radius = square_root(half * half + link * link);
    const Doubles tangent = active ? link / (half < 0 ? half - radius : half + radius) : Doubles{};
    const Doubles cosine = 1 / square_root(1 + tangent * tangent), sine = tangent * cosine;
    const auto turn = [&](Doubles& a, Doubles& b) {
        const Doubles before = a;
        a = cosine * a - sine * b;
        b = sine * before + cosine * b;
    };
    for (Size i = 0; i < order; ++i) {
        if (vectors) turn(vectors[p * order + i], vectors[q * order + i]);
        if (i == p || i == q) continue;
        turn(first[i], second[i]);
        matrix[i * stride + p] = first[i];
        matrix[i * stride + q] = second[i];
    }
    first[p] -= tangent * link;
    second[q] += tangent * link;
    first[q] = second[p] = active ? Doubles{} : link;
    return true;
}

}  // namespace

void symmetric_eigen(double* matrix, Size order, Size stride, double* values, bool vectors) {
    const Mapped view = mapped({matrix, stride}, order, order);
    if (order == 2) return fixed_eigen<2>(view, values, vectors);
    if (order == 3) return fixed_eigen<3>(view, values, vectors);
    fixed_eigen<Eigen::Dynamic>(view, values, vectors);
}

void symmetric_eigen(Doubles* matrix, Size order, Size stride, Doubles* values, bool vectors) {
    Doubles rows[kMostBatched * kMostBatched];
    for (Size i = 0; i < order; ++i)
        for (Size j = 0; j < order; ++j) rows[i * order + j] = splat(i == j ? 1.0 : 0.0);
    bool turned = true;
    for (int sweep = 0; sweep < 40 && std::exchange(turned, false); ++sweep)
        for (Size gap = order - 1; gap > 0; --gap)
            for (Size p = 0; p + gap < order; ++p)
                turned |= rotate(matrix, order, stride, p, p + gap, vectors ? rows : nullptr);
    for (Size i = 0; i < order; ++i) values[i] = matrix[i * stride + i];
    for (Size i = 0; i < order; ++i) {
        for (Size j = i + 1; j < order; ++j) {
            const auto larger = values[j] > values[i];
            const auto exchange = [&](Doubles& a, Doubles& b) {
                const Doubles before = a;
                a = larger ? b : a;
                b = larger ? before : b;
            };
            exchange(values[i], values[j]);
            for (Size e = 0; vectors && e < order; ++e)
                exchange(rows[i * order + e], rows[j * order + e]);
        }
        if (vectors) std::copy_n(rows + i * order, order, matrix + i * stride);
    }
}

template <class T>
void row_products(const T* a, Size a_rows, const T* b, Size b_rows, Size length, T* out,
                  Size stride, bool symmetric) {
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

template <class T>
T cholesky(T* matrix, Size order, Size stride, double tolerance) {
    T definite = constant<T>(1);
    for (Size j = 0; j < order; ++j) {
        T* row = matrix + j * stride;
        const T diagonal = row[j];
        // Starting on a whole vector also rewrites entries left of the diagonal, which are unused.
        const Size first = j / kStep<T> * kStep<T>;
        std::fill(row + first, row + j, T{});
        for (Size at = first; at < order; at += kStep<T>) {
            Doubles even = load(row + at), odd{};
            const T* above = matrix;
            Size i = 0;
            for (; i + 1 < j; i += 2, above += 2 * stride) {
                even = fused(splat(-above[j]), load(above + at), even);
                odd = fused(splat(-above[stride + j]), load(above + stride + at), odd);
            }
            if (i < j) even = fused(splat(-above[j]), load(above + at), even);
            store(row + at, even + odd);
        }
        const auto sound = row[j] > tolerance * diagonal;
        const T inverse = sound ? 1 / square_root(row[j]) : T{};
        definite = sound ? definite : T{};
        for (Size at = first; at < order; at += kStep<T>) store(row + at, load(row + at) * inverse);
        row[j] = inverse;
    }
    return definite;
}

template <class T>
void cholesky_solve(const T* factor, Size order, Size stride, T* vector) {
    for (Size j = 0; j < order; ++j) {
        const T* row = factor + j * stride;
        const T value = vector[j] *= row[j];
        for (Size i = j + 1; i < order; ++i) vector[i] -= value * row[i];
    }
    for (Size j = order - 1; j >= 0; --j) {
        const T value = vector[j] *= factor[j * stride + j];
        for (Size i = 0; i < j; ++i) vector[i] -= value * factor[i * stride + j];
    }
}

template void row_products(const double*, Size, const double*, Size, Size, double*, Size, bool);
template double cholesky(double*, Size, Size, double);
template void cholesky_solve(const double*, Size, Size, double*);
template void row_products(const Doubles*, Size, const Doubles*, Size, Size, Doubles*, Size, bool);
template Doubles cholesky(Doubles*, Size, Size, double);
template void cholesky_solve(const Doubles*, Size, Size, Doubles*);

}  // namespace pm
