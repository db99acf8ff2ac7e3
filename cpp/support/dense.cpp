#include "support/dense.h"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>

namespace pm {
namespace {

using Mapped = Eigen::Map<Eigen::MatrixXd, 0, Eigen::OuterStride<>>;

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

template <int Rows, int Columns, class T>
void product_strip(const T* a, const T* b, Size begin, Size end, Size length, T* out, Size stride) {
    for (; begin + Columns <= end; begin += Columns)
        product_tile<Rows, Columns>(a, b + begin * length, length, out + begin, stride);
    if (begin + 2 <= end) product_tile<Rows, 2>(a, b + begin * length, length, out + begin, stride);
    if ((end - begin) % 2 == 1)
        product_tile<Rows, 1>(a, b + (end - 1) * length, length, out + end - 1, stride);
}

// Takes from row j of a Cholesky factor, for some vectors from column `at`, the rows above it.
template <int Vectors, class T>
void less_above(T* matrix, Size stride, Size j, Size at) {
    Doubles even[Vectors], odd[Vectors] = {};
    const auto subtract = [&](Size i, Doubles* totals) {
        const Doubles factor = splat(-matrix[i * stride + j]);
#pragma GCC unroll 4
        for (int v = 0; v < Vectors; ++v)
            totals[v] = fused(factor, load(matrix + i * stride + at + v * kStep<T>), totals[v]);
    };
    for (int v = 0; v < Vectors; ++v) even[v] = load(matrix + j * stride + at + v * kStep<T>);
    for (Size i = 0; i + 1 < j; i += 2) {
        subtract(i, even);
        subtract(i + 1, odd);
    }
    if (j % 2 == 1) subtract(j - 1, even);
    for (int v = 0; v < Vectors; ++v)
        store(matrix + j * stride + at + v * kStep<T>, even[v] + odd[v]);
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
    const Mapped view(matrix, order, order, Eigen::OuterStride<>(stride));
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
    constexpr int kSide = kVectorBytes == 64 ? 4 : 3;  // of a tile that fits the registers
    // A part of b stays in the second cache while all of a passes it.
    const Size part = b_rows <= 32 ? 32 : round_up(1 + (Size{1} << 15) / length, kSide);
    for (Size first = 0; first < b_rows; first += part) {
        Size i = symmetric ? first : 0;
        const auto strips = [&]<int Rows> {
            for (; i + Rows <= a_rows; i += Rows)
                product_strip<Rows, kSide>(a + i * length, b, first,
                                           std::min(first + part, symmetric ? i + Rows : b_rows),
                                           length, out + i * stride, stride);
        };
        strips.template operator()<kSide>();
        strips.template operator()<2>();
        strips.template operator()<1>();
    }
    if (!symmetric) return;
    for (Size i = 0; i < a_rows; ++i)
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
        Size at = first;
        for (; at + 3 * kStep<T> < order; at += 4 * kStep<T>) less_above<4>(matrix, stride, j, at);
        for (; at < order; at += kStep<T>) less_above<1>(matrix, stride, j, at);
        const auto sound = row[j] > tolerance * diagonal;
        const T inverse = sound ? 1 / square_root(row[j]) : T{};
        definite = sound ? definite : T{};
        for (at = first; at < order; at += kStep<T>) store(row + at, load(row + at) * inverse);
        row[j] = inverse;
    }
    return definite;
}

template <class T>
void solve_lower(const T* factor, Size order, Size stride, T* vector) {
    for (Size j = 0; j < order; ++j) {
        const T* row = factor + j * stride;
        const T value = vector[j] *= row[j];
        for (Size i = j + 1; i < order; ++i) vector[i] -= value * row[i];
    }
}

template <class T>
void solve_upper(const T* factor, Size order, Size stride, T* vector) {
    for (Size j = order - 1; j >= 0; --j) {
        const T value = vector[j] *= factor[j * stride + j];
        for (Size i = 0; i < j; ++i) vector[i] -= value * factor[i * stride + j];
    }
}

template void row_products(const double*, Size, const double*, Size, Size, double*, Size, bool);
template double cholesky(double*, Size, Size, double);
template void solve_lower(const double*, Size, Size, double*);
template void solve_upper(const double*, Size, Size, double*);
template void row_products(const Doubles*, Size, const Doubles*, Size, Size, Doubles*, Size, bool);
template Doubles cholesky(Doubles*, Size, Size, double);
template void solve_lower(const Doubles*, Size, Size, Doubles*);
template void solve_upper(const Doubles*, Size, Size, Doubles*);

}  // namespace pm
