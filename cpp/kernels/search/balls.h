// The loop over balls that the grid and the tree share.
//
// A structure also supplies `visit_box<D>(low, high, radius, visitor)`, and `span(point)`: the
// squared diagonal of a box that holds a few dozen points there.
#pragma once

#include <cmath>

#include "kernels/search/shapes.h"
#include "kernels/search/sweep.h"

namespace pm {

// The arguments of a ball search. With no `indices` it counts into `indptr[1:]`.
struct Balls {
    Input queries;  // absent: the points themselves
    Input radii;    // one for each query; the ball is closed
    bool keep_self = false;
    View<Size> indptr;
    View<Index> indices;
    Output distances;  // optional

    void check(Size n, Size dimension) const {
        check_balls(count_queries(queries, n, dimension), radii, indptr, indices, distances);
    }
};

// Nearby queries share one list of candidates. It is sorted by index once, and every row that is
// filtered from it comes out sorted.
template <int D, class Structure>
class BallGroup {
public:
    BallGroup(const Structure& structure, const Balls& balls)
        : structure_(structure), balls_(balls) {}

    // Takes queries from `begin` for as long as they stay close together, and returns the end.
    Size enclose(const SortedQueries& queries, Size begin, Size limit) {
        queries->get(begin, low_);
        queries->get(begin, high_);
        radius_ = balls_.radii[queries->ids[begin]];
        const double span = structure_.span(low_);
        Size end = begin + 1;
        for (; end < limit; ++end) {
            double query[kMostColumns], diagonal = 0;
            queries->get(end, query);
            for (Size a = 0; a < dimension(); ++a) {
                const double side = std::max(high_[a], query[a]) - std::min(low_[a], query[a]);
                diagonal += side * side;
            }
            // Small balls share a list even if they do not overlap, as making one costs the most.
            if (diagonal > std::max(3.01 * radius_ * radius_, end - begin < 16 ? span : 0)) break;
            for (Size a = 0; a < dimension(); ++a) {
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
        Size count = 0;
        structure_.template visit_box<D>(low_, high_, radius_, [&](Size begin, Size end) {
            if (const Size room = count + end - begin + kRankPad; room > std::ssize(keys_)) {
                keys_.resize(2 * room);
                positions_.resize(2 * room);
            }
            for (Size at = begin; at < end; at += kLanes) {
                Doubles squares{}, positions{};
                for (Size a = 0; a < dimension(); ++a) {
                    const Doubles x = load(points.column(a) + at);
                    const Doubles gap = most(most(low_[a] - x, x - high_[a]), Doubles{});
                    squares += gap * gap;
                }
                for (Size lane = 0; lane < kLanes; ++lane)
                    positions[lane] = static_cast<double>(lane);
                count += pack(at_most(squares, bound) & first_lanes(end - at),
                              positions + static_cast<double>(at), &points.ids[at],
                              &positions_[count], &keys_[count]);
            }
        });
        Index* ranks = ids_.reserve(std::ssize(keys_));
        if (balls_.indices) rank_distinct(keys_.data(), count, points.count, ranks);
        candidates_.resize(count, dimension());
        for (Size i = 0; i < count; ++i) {
            const Size from = static_cast<Size>(positions_[i]), to = balls_.indices ? ranks[i] : i;
            for (Size a = 0; a < dimension(); ++a)
                candidates_.column(a)[to] = points.column(a)[from];
            candidates_.ids[to] = keys_[i];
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
        Size self = drop_self ? 0 : count;
        if (drop_self)
            for (Size i = 0; i < count; ++i) self += static_cast<Size>(ids[i] < id);
        count -= static_cast<Size>(drop_self);
        require(count == balls_.indptr[id + 1] - balls_.indptr[id],
                "the counts of this search in indptr");
        Index* indices = &balls_.indices[balls_.indptr[id]];
        for (Size i = 0; i < count; ++i) indices[i] = i < self ? ids[i] : ids[i + 1];
        if (!balls_.distances) return;
        double* distances = &balls_.distances[balls_.indptr[id]];
        for (Size i = 0; i < count; ++i)
            distances[i] = std::sqrt(i < self ? squares[i] : squares[i + 1]);
    }

private:
    Size dimension() const { return D ? D : structure_.points().dimension; }

    const Structure& structure_;
    const Balls& balls_;
    double low_[kMostColumns]{}, high_[kMostColumns]{}, radius_ = 0;
    std::vector<double> positions_;  // as doubles, which `pack` carries beside the keys
    std::vector<Index> keys_;
    Columns candidates_;
    Buffer<double> squares_;
    Buffer<Index> ids_;
};

template <class Structure>
void sweep_balls(const Structure& structure, const Balls& balls) {
    balls.check(structure.points().count, structure.points().dimension);
    const SortedQueries sorted(structure, balls.queries);
    with_dimension(sorted->dimension, [&]<int D> {
        parallel_for(sorted->count, std::clamp<Size>(sorted->count / 16, 64, 512),
                     [&](Size begin, Size end) {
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
