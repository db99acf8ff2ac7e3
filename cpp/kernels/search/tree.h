// Exact search in a k-d tree with tight boxes, for clustered points and up to kMostColumns axes.
// The method is that of Friedman, Bentley and Finkel (1977).
#pragma once

#include "kernels/search/balls.h"

namespace pm {

// For wide points the tree holds a projection, which can only shorten distances, and whatever
// survives it is measured in full.
struct FullPoints {
    Input points, queries;
    double slack = 0;  // the most that rounding can have lengthened a projected distance
};

class Tree {
public:
    struct Node {
        Index begin = 0, end = 0;
        Index left = 0;  // 0 in a leaf; the right child follows the left
        Index axis = 0;  // -1 in a leaf of equal points
        double split = 0;
    };
    static constexpr Size kTrialQueries = 24;  // TRIAL_QUERIES in protocol.py

    // Equal points share a leaf however many they are, and only the first k of them are looked
    // at. Equal projections prove nothing, so `projected` turns that off.
    Tree(Input points, bool projected);

    // For up to kTrialQueries, returns how many coordinates were read.
    Size nearest(Input queries, const FullPoints& full, Output distances, View<Size> indices) const;
    void balls(const Balls& balls) const;

    const Columns& points() const { return points_; }
    Size places() const { return points_.count; }
    Index locate(const double* point) const { return nodes_[enclosing(point, 0)].begin; }
    double span(const double* point) const;

    template <int D, class Visitor>
    void visit_box(const double* low, const double* high, double radius, const Visitor& visitor,
                   Index at = 0) const {
        if (squared_gap<D>(at, low, high) > radius * radius) return;
        const Node& node = nodes_[at];
        if (is_bucket(node)) return visitor(node.begin, node.end);
        visit_box<D>(low, high, radius, visitor, node.left);
        visit_box<D>(low, high, radius, visitor, node.left + 1);
    }

private:
    template <int D>
    class Search;

    // Packets go down to the leaves. One query, with its lanes across the points, stops higher.
    bool is_bucket(const Node& node) const {
        return node.left == 0 || node.end - node.begin <= bucket_size_;
    }

    // The first node of at most `size` points on the way down to `point`.
    Index enclosing(const double* point, Size size) const {
        Index at = 0;
        for (Node node = nodes_[0]; node.left != 0 && node.end - node.begin > size;
             node = nodes_[at])
            at = node.left + static_cast<Index>(point[node.axis] >= node.split);
        return at;
    }

    const double* box_of(Index at) const { return &boxes_[2 * points_.dimension * at]; }

    // Summed as distances are, so that rounding cannot put a box beyond a point inside it.
    template <int D>
    double squared_gap(Index at, const double* low, const double* high) const {
        const Size dimension = D ? D : points_.dimension;
        const double* box = box_of(at);
        // Two axes at a time: as scalars the comparisons compile to unpredictable branches.
        using Pair = double __attribute__((vector_size(16)));
        const auto squares = [](Pair below, Pair above) {
            const Pair larger = below > above ? below : above;
            const Pair gap = larger > 0 ? larger : Pair{};
            return gap * gap;
        };
        double total = 0;
        Size a = 0;
        for (; a + 1 < dimension; a += 2) {
            const Pair two = squares(load<Pair>(box + a) - load<Pair>(high + a),
                                     load<Pair>(low + a) - load<Pair>(box + dimension + a));
            total = total + two[0] + two[1];
        }
        if (a < dimension)
            total += squares(Pair{box[a] - high[a]}, Pair{low[a] - box[dimension + a]})[0];
        return total;
    }

    bool projected_;
    Size bucket_size_;
    std::vector<Node> nodes_;
    std::vector<double> boxes_;  // the low corner, then the high
    Columns points_;
};

}  // namespace pm
