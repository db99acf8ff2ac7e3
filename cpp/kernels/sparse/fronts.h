// The plan of a multifrontal factorisation: which dense fronts there are, and who feeds whom.
#pragma once

#include "kernels/sparse/graph.h"

namespace pm {

struct Front {
    Index first = 0, pivots = 0;  // it eliminates the unknowns [first, first + pivots)
    Index updates = 0;            // and changes this many later ones
    Index last_child = -1, sibling = -1;
    Size rows = 0;    // where those later unknowns are listed
    Size offset = 0;  // where its panels are stored

    Size size() const { return Size{pivots} + updates; }
};

// Consecutive fronts that make up whole subtrees, and so need nothing from outside.
struct Task {
    Index begin, end;
};

struct Plan {
    Plan(const Pattern& pattern, bool symmetric);

    std::span<const Index> rows_of(const Front& front) const {
        return {rows.data() + front.rows, static_cast<std::size_t>(front.updates)};
    }

    std::vector<Index> order, position;  // unknown -> matrix row, and back
    std::vector<Front> fronts;           // children come before their parent
    std::vector<Index> rows;
    std::vector<Task> tasks;
    std::vector<Index> top;  // the fronts above all tasks
    Size entries = 0;        // in one triangular factor
    Size largest_front = 0;
    double operations = 0;

private:
    std::vector<Index> postorder(const Graph& graph);
    void find_fronts(const Graph& graph, const std::vector<Index>& parents);
    void share_out();
};

}  // namespace pm
