// The loop over nearest-neighbour queries that the grid and the tree share.
//
// A structure supplies `points()`, and `locate(point)` with its limit `places()`.
#pragma once

#include "kernels/search/nearest.h"
#include "support/parallel.h"

namespace pm {

// Queries in the structure's own order, so that consecutive ones touch the same memory.
class SortedQueries {
public:
    template <class Structure>
    SortedQueries(const Structure& structure, Input queries) : sorted_(&structure.points()) {
        if (!queries) return;
        Index* places = places_.reserve(queries.rows());
        parallel_for(queries.rows(), 1024, [&](Size begin, Size end) {
            for (Size i = begin; i < end; ++i) places[i] = structure.locate(queries.row(i));
        });
        const auto order = order_by_key(places, queries.rows(), structure.places());
        own_.resize(queries.rows(), queries.cols());
        parallel_for(queries.rows(), 8192, [&](Size begin, Size end) {
            for (Size i = begin; i < end; ++i) own_.set(i, queries.row(order[i]), order[i]);
        });
        sorted_ = &own_;
    }
    const Columns& operator*() const { return *sorted_; }
    const Columns* operator->() const { return sorted_; }

    bool are_the_points() const { return sorted_ != &own_; }
    // Where a separate query was located. One of the points stands at its own position.
    Size place(Size at) const { return are_the_points() ? at : places_[own_.ids[at]]; }

private:
    Columns own_;
    const Columns* sorted_;
    Buffer<Index> places_;
};

// The rows of the result, which lie in the user's order and so are scattered.
struct Neighbors {
    Output distances;
    View<Size> indices;

    Size k() const { return indices.cols(); }
    // GCC finds no effect in a function of prefetches, and would drop the call.
    [[gnu::always_inline]] void prefetch(Index id) const {
        for (Size j = 0; j < std::min<Size>(k() + 7, 40); j += 8) {
            __builtin_prefetch(distances.row(id) + std::min(j, k() - 1), 1);
            __builtin_prefetch(indices.row(id) + std::min(j, k() - 1), 1);
        }
    }
};

// Answers one query at a time, on one thread.
class Sweep {
public:
    // With `reuse`, a query that equals the one before it takes the same ranking.
    Sweep(const SortedQueries& sorted, const Neighbors& out, bool reuse)
        : sorted_(sorted),
          out_(out),
          nearest_(out.k() + static_cast<Size>(sorted.are_the_points())),
          reuse_(reuse) {}

    // `search(query, id, nearest)` fills and finishes the collector, or gives up with false.
    template <class Search>
    void answer(Size at, const Search& search) {
        out_.prefetch(sorted_->ids[std::min(at + 4, sorted_->count - 1)]);
        const Index id = sorted_->ids[at];
        const bool repeat = reuse_ && found_ && sorted_->is(at, query_);
        sorted_->get(at, query_);
        found_ = repeat || search(query_, id, nearest_);
        if (found_) {
            nearest_.write(sorted_.are_the_points() ? id : -1, out_.distances.row(id),
                           out_.indices.row(id));
        } else {
            out_.indices.row(id)[0] = -1;
        }
    }

private:
    const SortedQueries& sorted_;
    Neighbors out_;
    Nearest nearest_;
    double query_[kMostColumns] = {};
    bool reuse_, found_ = false;
};

}  // namespace pm
