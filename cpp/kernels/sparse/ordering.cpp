#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>

#include "kernels/sparse/graph.h"
#include "support/parallel.h"

namespace pm {

std::vector<Index> elimination_order(const Graph& graph) {
    const Index n = graph.size();
    Size entries = n;
    for (Index i = 0; i < n; ++i) entries += std::ssize(graph[i]);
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
