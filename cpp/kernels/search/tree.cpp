#include "kernels/search/tree.h"

#include <utility>

#include "kernels/search/packet.h"

namespace pm {

// One thread's queries. Neighbouring ones go down the tree together, if k is small and ties rare.
template <int D>
class Tree::Search {
public:
    Search(const Tree& tree, const SortedQueries& sorted, const FullPoints& full,
           const Neighbors& out)
        : tree_(tree),
          points_(tree.points_),
          sorted_(sorted),
          full_(full),
          full_queries_(sorted.are_the_points() ? full.points : full.queries),
          out_(out),
          own_(static_cast<Size>(sorted.are_the_points())),
          k_(out.k() + own_),
          sweep_(sorted, out, !tree.projected_),
          packet_(k_, points_.count, tree.projected_ ? full.points.cols() : kMostColumns),
          wide_lanes_(tree.projected_ ? full.points.cols() : 0) {}

    // Returns how many coordinates the single queries read.
    Size run(Size begin, Size end) {
        const bool packable = k_ <= Packet::kMostNeighbors && sorted_->count > kTrialQueries;
        for (Size at = begin; at < end;) {
            // A packet measures in full for all its lanes. That wastes less than it saves unless
            // the points are wide, and the projection leaves a single query few to measure.
            const bool pays = full_.points.cols() <= 100 || measured_ > (64 + 6 * k_) * singles_;
            if (packable && pays && doubtful_ < 8 + packed_ / 4) {
                at = answer_packet(at, end);
            } else {
                answer_single(at++, 0);
            }
        }
        return reads_;
    }

private:
    Size dimension() const { return D ? D : points_.dimension; }

    // A projection can only shorten a distance, but for its rounding.
    template <class V>
    V in_projection(V bound) const {
        if (!tree_.projected_) return bound;
        const V reach = square_root(bound) + full_.slack;
        return reach * reach;
    }

    // `known` is a squared bound that is sure to hold the neighbours, or 0.
    void answer_single(Size at, double known) {
        ++singles_;
        sweep_.answer(at, [&](const double* query, Index id, Nearest& nearest) {
            const double guess = known > 0             ? known
                                 : nearest.guess() > 0 ? nearest.guess()
                                                       : kInfinity;
            for (const double bound : {guess, D ? 3 * guess : 1.5 * guess, kInfinity}) {
                nearest.start(bound);
                descend(0, query, id, nearest);
                if (nearest.finish()) break;
            }
            return true;
        });
    }

    void descend(Index at, const double* query, Index id, Nearest& nearest) {
        const Node& node = tree_.nodes_[at];
        if (tree_.is_bucket(node)) return scan(node, query, id, nearest);
        const double beyond = query[node.axis] - node.split;
        const auto side = static_cast<Index>(beyond >= 0);
        descend(node.left + side, query, id, nearest);
        const Index other = node.left + 1 - side;
        const double bound = in_projection(nearest.bound());
        if (beyond * beyond <= bound && tree_.squared_gap<D>(other, query, query) <= bound)
            descend(other, query, id, nearest);
    }

    Size useful_end(const Node& node) const {
        const bool copies = node.axis < 0 && !tree_.projected_;
        return copies ? std::min<Size>(node.end, node.begin + k_ + 1) : node.end;
    }

    void scan(const Node& bucket, const double* query, Index id, Nearest& nearest) {
        const Size end = useful_end(bucket);
        reads_ += (end - bucket.begin) * dimension();
        if (!tree_.projected_) return nearest.scan<D>(points_, bucket.begin, end, query);
        const Doubles limit = splat(in_projection(nearest.bound()));
        for (Size at = bucket.begin; at < end; at += kLanes) {
            auto mask = at_most(points_.squared_distances<D>(at, query), limit);
            for (mask &= first_lanes(end - at); mask; mask &= mask - 1) {
                const Index other = points_.ids[at + __builtin_ctz(mask)];
                nearest.offer(full_square(id, other), other);
                reads_ += full_.points.cols() + 32;
                ++measured_;
            }
        }
    }

    double full_square(Index query, Size point) const {
        return squared_distance(full_queries_.row(query), full_.points.row(point),
                                full_.points.cols());
    }

    // Takes the queries from `first` that share its bucket, and returns the next.
    Size answer_packet(Size first, Size limit) {
        sorted_->get(first, leader_);
        const Size bucket_end = tree_.nodes_[tree_.enclosing(leader_, tree_.bucket_size_)].end;
        Size count = 1;
        while (count < kLanes && first + count < limit && sorted_.place(first + count) < bucket_end)
            ++count;
        if (count == 1 && D == 0) {
            answer_single(first, 0);
            return first + 1;
        }
        const Index* ids = &sorted_->ids[first];
        for (Size a = 0; a < dimension(); ++a)
            lanes_[a] = load_first(sorted_->column(a) + first, count, splat(leader_[a]));
        for (Size lane = 0; lane < count; ++lane) out_.prefetch(ids[lane]);
        for (Size lane = 0; tree_.projected_ && lane < kLanes; ++lane)
            for (Size a = 0; a < full_.points.cols(); ++a)
                wide_lanes_[a][lane] = full_queries_.row(ids[lane < count ? lane : 0])[a];
        sorted_->get(first + count / 2, leader_);
        packet_.start();
        reach_ = packet_.bound();
        descend_together(0);

        const unsigned certain = packet_.certain();
        write_packet(ids, count, certain);
        for (Size lane = 0; lane < count; ++lane) {
            if ((certain >> lane) & 1U) continue;
            answer_single(first + lane, packet_.bound()[lane]);
            ++doubtful_;
        }
        packed_ += count;
        return first + count;
    }

    void descend_together(Index at) {
        Index waiting[64];
        Size depth = 0;
        for (;;) {
            for (const Node* node = &tree_.nodes_[at]; touches(at); node = &tree_.nodes_[at]) {
                if (node->left == 0) {
                    scan_together(*node);
                    break;
                }
                const auto side = static_cast<Index>(leader_[node->axis] >= node->split);
                at = node->left + 1 - side;
                if (depth == std::ssize(waiting)) {
                    descend_together(node->left + side);
                } else {
                    waiting[depth++] = std::exchange(at, node->left + side);
                }
            }
            if (depth == 0) return;
            at = waiting[--depth];
        }
    }

    bool touches(Index at) const {
        const double* box = tree_.box_of(at);
        Doubles squares{};
        for (Size a = 0; a < dimension(); ++a) {
            const Doubles gap =
                lanes_[a] - least(most(lanes_[a], splat(box[a])), splat(box[dimension() + a]));
            squares = fused(gap, gap, squares);
        }
        return at_most(squares, reach_) != 0;
    }

    Doubles squares_to(Size position) const {
        Doubles squares{};
        for (Size a = 0; a < dimension(); ++a) {
            const Doubles offset = lanes_[a] - points_.column(a)[position];
            squares = fused(offset, offset, squares);
        }
        return squares;
    }

    void scan_together(const Node& leaf) {
        if (tree_.projected_) {
            for (Size at = leaf.begin; at < leaf.end; at += kWideBatch)
                measure_together(at, std::min<Size>(leaf.end, at + kWideBatch));
        } else {
            packet_.offer(
                useful_end(leaf) - leaf.begin, [&](Size i) { return squares_to(leaf.begin + i); },
                [&](Size i) { return leaf.begin + i; });
        }
        reach_ = in_projection(packet_.bound());
    }

    void measure_together(Size begin, Size end) {
        Size passed[kWideBatch], count = 0;
        for (Size at = begin; at < end; ++at) {
            passed[count] = at;
            count += static_cast<Size>(at_most(squares_to(at), reach_) != 0);
        }
        Doubles squares[kWideBatch];
        for (Size first = 0; first < count; first += 4) {
            const double* rows[4];
            for (Size i = 0; i < 4; ++i)
                rows[i] = full_.points.row(points_.ids[passed[std::min(first + i, count - 1)]]);
            Doubles totals[4] = {};
            for (Size a = 0; a < full_.points.cols(); ++a) {
#pragma GCC unroll 4
                for (Size i = 0; i < 4; ++i) {
                    const Doubles offset = wide_lanes_[a] - rows[i][a];
                    totals[i] = fused(offset, offset, totals[i]);
                }
            }
            std::copy_n(totals, 4, squares + first);
        }
        packet_.offer(count, [&](Size i) { return squares[i]; }, [&](Size i) { return passed[i]; });
    }

    // The keys have lost bits, so the distances are taken again, in the order that all searches
    // use.
    void write_packet(const Index* ids, Size count, unsigned certain) const {
        for (Size j = 0; j < out_.k(); ++j) {
            const Longs positions = packet_.positions(j + own_);
            Doubles squares{};
            for (Size a = 0; a < dimension() && !tree_.projected_; ++a) {
                const Doubles offset = gather(points_.column(a), positions) - lanes_[a];
                squares += offset * offset;
            }
            const Doubles distances = square_root(squares);
            for (Size lane = 0; lane < count; ++lane) {
                out_.distances.row(ids[lane])[j] = distances[lane];
                out_.indices.row(ids[lane])[j] = points_.ids[positions[lane]];
            }
        }
        for (Size lane = 0; lane < count && tree_.projected_; ++lane)
            for (Size j = 0; j < out_.k() && ((certain >> lane) & 1U); ++j)
                out_.distances.row(ids[lane])[j] =
                    std::sqrt(full_square(ids[lane], out_.indices.row(ids[lane])[j]));
    }

    static constexpr Size kWideBatch = 16;

    const Tree& tree_;
    const Columns& points_;
    const SortedQueries& sorted_;
    FullPoints full_;
    Input full_queries_;
    Neighbors out_;
    Size own_, k_;
    Size reads_ = 0, measured_ = 0, singles_ = 0, packed_ = 0, doubtful_ = 0;
    Sweep sweep_;
    Packet packet_;
    double leader_[kMostColumns] = {};  // the query that picks which child comes first
    Doubles lanes_[kMostColumns] = {}, reach_{};
    Buffer<Doubles> wide_lanes_;
};

Size Tree::nearest(Input queries, const FullPoints& full, Output distances,
                   View<Size> indices) const {
    const Size n = points_.count;
    check_nearest(count_queries(queries, n, points_.dimension), queries ? n : n - 1, distances,
                  indices);
    require(projected_ == static_cast<bool>(full.points), "full points just for a projection");
    require(!projected_ || (full.points.is(n, full.points.cols()) &&
                            (!queries || full.queries.is(queries.rows(), full.points.cols()))),
            "a full row for each projected one");
    const SortedQueries sorted(*this, queries);
    const Size grain = std::clamp<Size>(sorted->count / 16, 64, 512);
    std::atomic<Size> reads{0};
    with_dimension(points_.dimension, [&]<int D> {
        parallel_for(sorted->count, grain, [&](Size begin, Size end) {
            reads += Search<D>(*this, sorted, full, {distances, indices}).run(begin, end);
        });
    });
    return reads;
}

void Tree::balls(const Balls& balls) const { sweep_balls(*this, balls); }

double Tree::span(const double* point) const {
    const double* box = box_of(enclosing(point, 32));
    return squared_distance(box, box + points_.dimension, points_.dimension);
}

}  // namespace pm
