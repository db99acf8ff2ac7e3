// Exact search among sparse rows. A query's products with all of them come from the columns that
// it touches. A distance whose formula would cancel is measured from the two rows instead.
#pragma once

#include <vector>

#include "support/view.h"

namespace pm {

// A CSR matrix with sorted indices.
struct SparseRows {
    View<const Size> indptr;
    View<const Index> indices;
    Input values;
    Size count() const { return indptr.rows() - 1; }
};

class SparseBruteForce {
public:
    // `columns` is the transpose of `rows`. Both must outlive this object.
    SparseBruteForce(SparseRows rows, SparseRows columns);

    // With `own`, the queries are the rows, and each is left out of its own answer.
    void nearest(SparseRows queries, bool own, Output distances, View<Size> indices) const;

    // With no `indices` it counts into `indptr[1:]`. The balls are closed.
    void balls(SparseRows queries, bool own, Input radii, View<Size> indptr, View<Index> indices,
               Output distances) const;

    // From query first[i] to row second[i].
    void measure(SparseRows queries, View<const Size> first, View<const Size> second,
                 Output distances) const;

private:
    template <class Bound, class Visitor>
    void scan(const SparseRows& queries, Size query, std::vector<double>& products,
              const Bound& bound, const Visitor& visitor) const;

    SparseRows rows_, columns_;
    std::vector<double> norms_;  // squared, and padded with NaN
};

}  // namespace pm
