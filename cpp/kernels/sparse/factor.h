// A multifrontal A = L U for matrices on neighbour graphs, or L L' for symmetric ones.
//
// Pivots stay on the diagonal, so the caller must check what it computes with the result.
#pragma once

#include "kernels/sparse/fronts.h"

namespace pm {

class Factor {
public:
    Factor(View<const Size> indptr, View<const Index> indices, bool symmetric);

    // What `factorize` will allocate.
    Size bytes() const;

    // Factors the matrix plus diag(`shift`), and returns the number of negative pivots.
    Size factorize(View<const Size> indptr, View<const Index> indices, Input values, Input shift);

    // Solves for each row of `right`, or for each of its `columns`.
    void solve(Input right, bool columns, bool transpose, Output solution) const;

private:
    template <class Lanes>
    void solve_rows(Input right, bool columns, Size first, bool transpose, Output solution) const;
    void route_updates();

    bool symmetric_;
    Plan plan_;
    // Each front has a size x pivots panel in both: L, and the transpose of U.
    Buffer<double> lower_, upper_;

    // Tasks may not add into the unknowns above them, which they share. Each gets private slots
    // after the n unknowns: `routes_` is the plan's rows with those put in.
    std::vector<Index> routes_, slot_owners_;
};

}  // namespace pm
