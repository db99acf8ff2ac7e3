// The undirected graph of a sparse matrix, and the order in which to eliminate it.
#pragma once

#include <span>
#include <vector>

#include "support/buffer.h"

namespace pm {

struct Pattern {
    View<const Size> indptr;
    View<const Index> indices;
    Size rows() const { return indptr.rows() - 1; }
    std::span<const Index> operator[](Size i) const {
        return {&indices[indptr[i]], &indices[indptr[i + 1]]};
    }
};

// The pattern of A + A' with no diagonal, relabelled so that neighbours are close in memory.
struct Graph {
    Graph(const Pattern& pattern, bool symmetric);

    Index size() const { return static_cast<Index>(original.size()); }
    std::span<const Index> operator[](Size i) const {
        return {&targets[starts[i]], &targets[ends[i]]};
    }

    std::vector<Index> original;  // the matrix row of each vertex
    std::vector<Size> starts, ends;
    Buffer<Index> targets;
};

// Vertices in an order that keeps the factors sparse.
std::vector<Index> elimination_order(const Graph& graph);

inline std::vector<Index> inverse_of(const std::vector<Index>& permutation) {
    std::vector<Index> inverse(permutation.size());
    for (Index i = 0; i < std::ssize(permutation); ++i) inverse[permutation[i]] = i;
    return inverse;
}

}  // namespace pm
