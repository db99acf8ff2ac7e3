#include "kernels/search/tree.h"

#include <numeric>

namespace pm {
namespace {

using Node = Tree::Node;

// Splits nodes by moving whole points, so that the work stays in cache as it narrows.
template <int D>
struct Splitter {
    double* rows;
    Index* ids;
    Size width, leaf_size;

    Size dimension() const { return D ? D : width; }
    double at(Size i, Size axis) const { return rows[i * dimension() + axis]; }

    // The widest axis over every `step`-th point, or -1 if those points are all equal.
    Index widest_axis(const Node& node, Size step) const {
        Index best = -1;
        double widest = 0;
        for (Index axis = 0; axis < dimension(); ++axis) {
            double low = kInfinity, high = -kInfinity;
            for (Size i = node.begin; i < node.end; i += step) {
                low = std::min(low, at(i, axis));
                high = std::max(high, at(i, axis));
            }
            if (high - low > widest) {
                widest = high - low;
                best = axis;
            }
        }
        return best;
    }

    // Swaps every point, whichever side it is on, as a branch would be a coin toss.
    Index partition(const Node& node) const {
        Index middle = node.begin;
        for (Size i = node.begin; i < node.end; ++i) {
            const bool left = at(i, node.axis) < node.split;
            for (Size a = 0; a < dimension(); ++a)
                std::swap(rows[i * dimension() + a], rows[middle * dimension() + a]);
            std::swap(ids[i], ids[middle]);
            middle += static_cast<Index>(left);
        }
        return middle;
    }

    // Copies are split out into leaves of their own, where they share one search.
    bool has_pile(const Node& node) const {
        const double* first = rows + node.begin * dimension();
        Size copies = 0;
        for (Size i = node.begin; i < node.end; ++i)
            copies +=
                static_cast<Size>(std::equal(first, first + dimension(), rows + i * dimension()));
        return copies > 7;
    }

    // Returns where the right child starts, or 0 for a leaf.
    Index split(Node& node) const {
        const Size size = node.end - node.begin;
        if (size <= leaf_size && !has_pile(node)) return 0;
        const Size samples = size > 2048 ? 63 : size > 256 ? 15 : 7, step = size / samples;
        node.axis = widest_axis(node, std::max<Size>(1, step / 2));
        if (node.axis < 0) node.axis = widest_axis(node, 1);
        if (node.axis < 0) {
            std::sort(ids + node.begin, ids + node.end);
            return 0;
        }
        double sample[63];
        for (Size i = 0; i < samples; ++i) sample[i] = at(node.begin + i * step, node.axis);
        std::nth_element(sample, sample + samples / 2, sample + samples);
        node.split = sample[samples / 2];
        const Index middle = partition(node);
        if (middle > node.begin) return middle;
        node.split = std::nextafter(node.split, kInfinity);  // the median was also the minimum
        return partition(node);
    }

    static void add_children(std::vector<Node>& nodes, Size parent, Index middle) {
        if (middle == 0) return;
        const Node node = nodes[parent];
        nodes[parent].left = static_cast<Index>(nodes.size());
        nodes.push_back({node.begin, middle});
        nodes.push_back({middle, node.end});
    }

    void grow(std::vector<Node>& nodes, Size parent) const {
        add_children(nodes, parent, split(nodes[parent]));
        if (const Index left = nodes[parent].left; left != 0) {
            grow(nodes, left);
            grow(nodes, left + 1);
        }
    }

    // The top goes level by level; below it each subtree is one task.
    std::vector<Node> build(Index count) const {
        std::vector<Node> nodes{{0, count}};
        Size level = 0;
        for (Size size = count; size > 2048 && std::ssize(nodes) - level < 64; size /= 2) {
            const Size nodes_in_level = std::ssize(nodes) - level;
            std::vector<Index> middles(nodes_in_level);
            parallel_for(nodes_in_level, count > 32768 ? 1 : nodes_in_level, [&](Size i, Size end) {
                for (; i < end; ++i) middles[i] = split(nodes[level + i]);
            });
            for (Size i = 0; i < nodes_in_level; ++i) add_children(nodes, level + i, middles[i]);
            level += nodes_in_level;
        }
        std::vector<std::vector<Node>> subtrees(nodes.size() - level);
        parallel_for(std::ssize(subtrees), 1, [&](Size i, Size) {
            subtrees[i] = {nodes[level + i]};
            grow(subtrees[i], 0);
        });
        for (auto& subtree : subtrees) {
            for (Node& node : subtree)
                if (node.left != 0) node.left += static_cast<Index>(nodes.size() - 1);
            nodes[level++] = subtree[0];
            nodes.insert(nodes.end(), subtree.begin() + 1, subtree.end());
        }
        return nodes;
    }
};

}  // namespace

Tree::Tree(Input points, bool projected) : projected_(projected) {
    const Size n = points.rows(), dimension = points.cols();
    const Buffer<double> rows(n * dimension);
    std::copy_n(points.data, n * dimension, rows.data());
    points_.resize(n, dimension);
    Index* ids = points_.ids.data();
    std::iota(ids, ids + n, 0);
    with_dimension(dimension, [&]<int D> {
        const Splitter<D> splitter{rows.data(), ids, dimension,
                                   (D ? 6 : 12) * std::max<Size>(kLanes, 4)};
        nodes_ = splitter.build(static_cast<Index>(n));
    });
    parallel_for(n, 32768, [&](Size begin, Size end) {
        for (Size at = begin; at < end; ++at) points_.set(at, &rows[at * dimension], ids[at]);
    });
    fit_boxes();
}

void Tree::fit_boxes() {
    const Size dimension = points_.dimension;
    boxes_.reserve(2 * dimension * std::ssize(nodes_));
    for (Size at = std::ssize(nodes_) - 1; at >= 0; --at) {
        const Node& node = nodes_[at];
        double* box = &boxes_[2 * dimension * at];
        const double* children = &boxes_[2 * dimension * node.left];
        for (Size a = 0; a < dimension; ++a) {
            double low = kInfinity, high = -kInfinity;
            if (node.left != 0) {
                low = std::min(children[a], children[2 * dimension + a]);
                high = std::max(children[dimension + a], children[3 * dimension + a]);
            } else {
                for (Size i = node.begin; i < node.end; ++i) {
                    low = std::min(low, points_.column(a)[i]);
                    high = std::max(high, points_.column(a)[i]);
                }
            }
            box[a] = low;
            box[dimension + a] = high;
        }
    }
}

template <int D, class Bound, class Visitor>
void Tree::descend(Index at, const double* query, const Bound& bound,
                   const Visitor& visitor) const {
    const Node& node = nodes_[at];
    if (node.left == 0) return visitor(node);
    const double beyond = query[node.axis] - node.split;
    const auto side = static_cast<Index>(beyond >= 0);
    descend<D>(node.left + side, query, bound, visitor);
    const Index other = node.left + 1 - side;
    if (beyond * beyond <= bound() && squared_gap<D>(other, query, query) <= bound())
        descend<D>(other, query, bound, visitor);
}

Size Tree::nearest(Input queries, const FullPoints& full, Output distances,
                   View<Size> indices) const {
    const Size k = indices.cols(), dimension = points_.dimension;
    std::vector<Size> reads(indices.rows() <= 256 ? indices.rows() : 0);
    with_dimension(dimension, [&]<int D> {
        const auto plain = [&](const double* query, Index, Nearest& nearest, Size& read) {
            descend<D>(
                0, query, [&] { return nearest.bound(); },
                [&](const Node& leaf) {
                    const Size end =
                        leaf.axis < 0 ? std::min<Size>(leaf.end, leaf.begin + k + 1) : leaf.end;
                    nearest.scan<D>(points_, leaf.begin, end, query);
                    read += (end - leaf.begin) * dimension;
                });
        };
        const auto guided = [&](const double* query, Index id, Nearest& nearest, Size& read) {
            const double* whole = (queries ? full.queries : full.points).row(id);
            const auto bound = [&] {
                const double reach = std::sqrt(nearest.bound()) + full.slack;
                return reach * reach;
            };
            descend<D>(0, query, bound, [&](const Node& leaf) {
                const Doubles limit = splat(bound());
                for (Size at = leaf.begin; at < leaf.end; at += kLanes) {
                    auto mask = at_most(points_.squared_distances<D>(at, query), limit);
                    for (mask &= first_lanes(leaf.end - at); mask; mask &= mask - 1) {
                        const Index other = points_.ids[at + __builtin_ctz(mask)];
                        nearest.offer(
                            squared_distance(whole, full.points.row(other), full.points.cols()),
                            other);
                        read += full.points.cols() + 32;
                    }
                }
                read += (leaf.end - leaf.begin) * dimension;
            });
        };
        const auto search = [&](const double* query, Index id, Nearest& nearest) {
            Size read = 0;
            const double guess = nearest.guess() > 0 ? nearest.guess() : kInfinity;
            for (const double bound : {guess, D ? 3 * guess : 1.5 * guess, kInfinity}) {
                nearest.start(bound);
                projected_ ? guided(query, id, nearest, read) : plain(query, id, nearest, read);
                if (nearest.finish()) break;
            }
            if (!reads.empty()) reads[id] = read;
            return true;
        };
        sweep_nearest(*this, queries, distances, indices, D ? grain_for(48 * k) : 128, !projected_,
                      search);
    });
    return std::accumulate(reads.begin(), reads.end(), Size{0});
}

void Tree::balls(const Balls& balls) const { sweep_balls(*this, balls); }

}  // namespace pm
