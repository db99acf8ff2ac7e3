// A multifrontal A = L U for matrices on neighbour graphs, or L L' for symmetric ones.
// The method is that of Duff and Reid (1983).
//
// Pivots stay on the diagonal, so the caller must check what it computes with the result.
#pragma once

#include "kernels/sparse/fronts.h"
#include "support/step.h"

namespace pm {

class Factor {
public:
    Factor(View<const Size> indptr, View<const Index> indices, bool symmetric);

    // The most that `factorize` and the solves will allocate, whatever the number of threads.
    Size bytes() const;
    // And about how many multiplications it will take.
    double operations() const { return plan_.operations; }

    // Factors the matrix plus diag(`shift`), and returns the number of negative pivots.
    Size factorize(View<const Size> indptr, View<const Index> indices, Input values, Input shift);

    // Solves for each row of `right`.
    void solve(Input right, bool transpose, Output solution);

    // A step in the inverse, for a multiple of kPad columns.
    void step(const Step& step);

private:
    template <class V, class Read, class Write>
    void substitute(bool transpose, const Read& read, const Write& write);
    template <class V>
    void solve_rows(Input right, Size first, bool transpose, Output solution);
    void route_updates();
    Size size() const { return std::ssize(plan_.order); }

    bool symmetric_, factored_ = false;
    Size entries_;
    Plan plan_;
    // Each front has a size x pivots panel in both: L, and the transpose of U.
    Buffer<double> lower_, upper_;
    Buffer<double> unknowns_;  // kept, since fresh pages would cost a solve a third of its time

    // Tasks may not add into the unknowns above them, which they share. Each gets private slots
    // after the n unknowns: `routes_` is the plan's rows with those put in.
    std::vector<Index> routes_, slot_owners_;
};

}  // namespace pm
