#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>
#include <numeric>

#include "kernels/sparse/graph.h"
#include "support/parallel.h"

namespace pm {

std::vector<Index> elimination_order(const Graph& graph) {
    const Index n = graph.size();
    Size entries = n, envelope = 0;
    for (Index i = 0; i < n; ++i) {
        Index first = i;
        for (const Index j : graph[i]) first = std::min(first, j);
        entries += std::ssize(graph[i]);
        envelope += i - first;
    }
    // Along a curve, the graph's own breadth-first order already has almost no fill. Working
    // inward from both ends adds none, and gives two threads a half each.
    if (3 * envelope < 2 * entries) {
        std::vector<Index> order(n);
        std::iota(order.begin(), order.end(), 0);
        std::reverse(order.begin() + n / 2, order.end());
        return order;
    }
    Eigen::SparseMatrix<signed char, Eigen::ColMajor, Index> matrix(n, n);
    matrix.resizeNonZeros(entries);
    Index* out = matrix.innerIndexPtr();
    for (Index i = 0; i < n; ++i) {
        *out++ = i;
        out = std::copy(graph[i].begin(), graph[i].end(), out);
        matrix.outerIndexPtr()[i + 1] = static_cast<Index>(out - matrix.innerIndexPtr());
    }
    Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, Index> order;
    Eigen::internal::minimum_degree_ordering(matrix, order);
    return {order.indices().data(), order.indices().data() + n};
}

}  // namespace pm
