// The query loops that the grid and the tree share.
//
// A structure supplies `points()`, `locate(point)` with its limit `places()`, and for balls
// `visit_box<D>(low, high, radius, visitor)`.
#pragma once

#include <cmath>

#include "kernels/search/nearest.h"
#include "support/parallel.h"

namespace pm {

// Queries in the structure's own order, so that consecutive ones touch the same memory.
class SortedQueries {
public:
    template <class Structure>
    SortedQueries(const Structure& structure, Input queries) : sorted_(&structure.points()) {
        if (!queries) return;
        std::vector<Index> places(queries.rows());
        parallel_for(queries.rows(), 4096, [&](Size begin, Size end) {
            for (Size i = begin; i < end; ++i) places[i] = structure.locate(queries.row(i));
        });
        const auto order = order_by_key(places, structure.places());
        own_.resize(queries.rows(), queries.cols());
        parallel_for(queries.rows(), 16384, [&](Size begin, Size end) {
            for (Size i = begin; i < end; ++i) own_.set(i, queries.row(order[i]), order[i]);
        });
        sorted_ = &own_;
    }
    const Columns* operator->() const { return sorted_; }

private:
    Columns own_;
    const Columns* sorted_;
};

// `search(query, id, nearest)` fills and finishes the collector, or gives up by returning false.
// With `reuse`, a query that equals the one before it takes the same ranking.
template <class Structure, class Search>
void sweep_nearest(const Structure& structure, Input queries, Output distances, View<Size> indices,
                   Size grain, bool reuse, const Search& search) {
    const SortedQueries sorted(structure, queries);
    const Size k = indices.cols();
    parallel_for(sorted->count, grain, [&](Size begin, Size end) {
        Nearest nearest(queries ? k : k + 1);
        double query[kMostColumns];
        bool found = false;
        for (Size at = begin; at < end; ++at) {
            // The output rows are scattered: fetch them while earlier queries are worked on.
            const Index ahead = sorted->ids[std::min(at + 4, end - 1)];
            for (Size j = 0; j < std::min<Size>(k + 7, 40); j += 8) {
                __builtin_prefetch(distances.row(ahead) + std::min(j, k - 1), 1);
                __builtin_prefetch(indices.row(ahead) + std::min(j, k - 1), 1);
            }
            const Index id = sorted->ids[at];
            const bool repeat = reuse && found && sorted->is(at, query);
            sorted->get(at, query);
            found = repeat || search(query, id, nearest);
            if (found) {
                nearest.write(queries ? -1 : id, distances.row(id), indices.row(id));
            } else {
                indices.row(id)[0] = -1;
            }
        }
    });
}

// The arguments of a ball search. With no `indices` it counts into `indptr[1:]`.
struct Balls {
    Input queries;  // absent: the points themselves
    Input radii;    // one for each query; the ball is closed
    bool keep_self = false;
    View<Size> indptr;
    View<Index> indices;
    Output distances;  // optional
};

// Nearby queries share one list of candidates. It is sorted by index once, and every row that is
// filtered from it comes out sorted.
template <int D, class Structure>
class BallGroup {
public:
    BallGroup(const Structure& structure, const Balls& balls)
        : structure_(structure), balls_(balls), dimension_(D ? D : structure.points().dimension) {}

    // Takes queries from `begin` for as long as they stay close together, and returns the end.
    Size enclose(const SortedQueries& queries, Size begin, Size limit) {
        queries->get(begin, low_);
        queries->get(begin, high_);
        radius_ = balls_.radii[queries->ids[begin]];
        Size end = begin + 1;
        for (; end < limit; ++end) {
            double query[kMostColumns], diagonal = 0;
            queries->get(end, query);
            for (Size a = 0; a < dimension_; ++a) {
                const double side = std::max(high_[a], query[a]) - std::min(low_[a], query[a]);
                diagonal += side * side;
            }
            if (diagonal > 3.01 * radius_ * radius_) break;
            for (Size a = 0; a < dimension_; ++a) {
                low_[a] = std::min(low_[a], query[a]);
                high_[a] = std::max(high_[a], query[a]);
            }
            radius_ = std::max(radius_, balls_.radii[queries->ids[end]]);
        }
        return end;
    }

    void gather() {
        const Columns& points = structure_.points();
        const Doubles bound = splat(radius_ * radius_);
        positions_.clear();
        structure_.template visit_box<D>(low_, high_, radius_, [&](Size begin, Size end) {
            for (Size at = begin; at < end; at += kLanes) {
                Doubles squares{};
                for (Size a = 0; a < dimension_; ++a) {
                    const Doubles x = load(points.column(a) + at);
                    const Doubles below = low_[a] - x, above = x - high_[a];
                    const Doubles larger = below > above ? below : above;
                    const Doubles gap = larger > 0 ? larger : Doubles{};
                    squares += gap * gap;
                }
                for (auto mask = at_most(squares, bound) & first_lanes(end - at); mask;
                     mask &= mask - 1)
                    positions_.push_back(static_cast<Index>(at + __builtin_ctz(mask)));
            }
        });
        const auto count = static_cast<Size>(positions_.size());
        std::vector<Index> order;
        if (balls_.indices) {
            keys_.resize(count);
            for (Size i = 0; i < count; ++i) keys_[i] = points.ids[positions_[i]];
            order = order_by_key(keys_, points.count);
        }
        candidates_.resize(count, dimension_);
        for (Size i = 0; i < count; ++i) {
            const Index from = positions_[balls_.indices ? order[i] : i];
            for (Size a = 0; a < dimension_; ++a) candidates_.column(a)[i] = points.column(a)[from];
            candidates_.ids[i] = points.ids[from];
        }
    }

    void answer(const double* query, Index id) {
        const Doubles bound = splat(balls_.radii[id] * balls_.radii[id]);
        const bool drop_self = !balls_.queries && !balls_.keep_self;
        const Size total = candidates_.count;
        double* squares = squares_.reserve(total + kPad);
        Index* ids = ids_.reserve(total + kPad);
        const bool filling = static_cast<bool>(balls_.indices);
        Size count = 0;
        for (Size at = 0; at < total; at += kLanes) {
            const Doubles found = candidates_.squared_distances<D>(at, query);
            const unsigned mask = at_most(found, bound) & first_lanes(total - at);
            count += filling ? pack(mask, found, &candidates_.ids[at], squares + count, ids + count)
                             : __builtin_popcount(mask);
        }
        if (!filling) {
            balls_.indptr[id + 1] = count - static_cast<Size>(drop_self);
            return;
        }
        const Size self = drop_self ? std::lower_bound(ids, ids + count, id) - ids : count;
        const auto copy = [&](Size begin, Size end, Size to) {
            std::copy(ids + begin, ids + end, &balls_.indices[to]);
            if (!balls_.distances) return;
            for (Size i = begin; i < end; ++i)
                balls_.distances[to + i - begin] = std::sqrt(squares[i]);
        };
        copy(0, self, balls_.indptr[id]);
        if (drop_self) copy(self + 1, count, balls_.indptr[id] + self);
    }

private:
    const Structure& structure_;
    const Balls& balls_;
    Size dimension_;
    double low_[kMostColumns]{}, high_[kMostColumns]{}, radius_ = 0;
    std::vector<Index> positions_, keys_;
    Columns candidates_;
    Buffer<double> squares_;
    Buffer<Index> ids_;
};

template <class Structure>
void sweep_balls(const Structure& structure, const Balls& balls) {
    const SortedQueries sorted(structure, balls.queries);
    with_dimension(sorted->dimension, [&]<int D> {
        parallel_for(sorted->count, 512, [&](Size begin, Size end) {
            BallGroup<D, Structure> group(structure, balls);
            double query[kMostColumns];
            for (Size at = begin; at < end;) {
                const Size stop = group.enclose(sorted, at, end);
                group.gather();
                for (; at < stop; ++at) {
                    sorted->get(at, query);
                    group.answer(query, sorted->ids[at]);
                }
            }
        });
    });
}

}  // namespace pm
