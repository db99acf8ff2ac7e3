#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>
#include <numeric>

#include "kernels/sparse/graph.h"
#include "support/parallel.h"

namespace pm {

std::vector<Index> elimination_order(const Graph& graph) {
    const Index n = graph.size();
    Size entries = n, upper_entries = n, envelope = 0;
    for (Index i = 0; i < n; ++i) {
        Index first = i;
        for (const Index j : graph[i]) {
            first = std::min(first, j);
            upper_entries += static_cast<Size>(j < i);
        }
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
    // Approximate minimum degree (Amestoy, Davis and Duff 1996). Given one triangle, Eigen makes a
    // single copy; given the whole matrix, it would also transpose it and form a sum.
    Eigen::SparseMatrix<signed char, Eigen::ColMajor, Index> upper(n, n);
    upper.resizeNonZeros(upper_entries);
    upper.coeffs().setOnes();
    Index* out = upper.innerIndexPtr();
    for (Index i = 0; i < n; ++i) {
        out = std::copy_if(graph[i].begin(), graph[i].end(), out, [i](Index j) { return j < i; });
        *out++ = i;
        upper.outerIndexPtr()[i + 1] = static_cast<Index>(out - upper.innerIndexPtr());
    }
    Eigen::AMDOrdering<Index>::PermutationType order;
    Eigen::AMDOrdering<Index>()(upper.selfadjointView<Eigen::Upper>(), order);
    return {order.indices().data(), order.indices().data() + n};
}

}  // namespace pm
