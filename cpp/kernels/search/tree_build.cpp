// Building the tree. Each split deals a node's points from one set of columns into the other.
#include <array>

#include "kernels/search/tree.h"

namespace pm {
namespace {

using Node = Tree::Node;

constexpr Size kLeafSize = 16;
constexpr Size kMostSamples = 63;

// Nodes with their boxes. A node's points are in the spare columns at every other depth.
struct Branch {
    std::vector<Node> nodes;
    std::vector<double> boxes;
};

class Splitter {
public:
    explicit Splitter(const Columns& points) : dimension_(points.dimension) {
        spare_.resize(points.count, points.dimension);
        sides_ = {&points, &spare_};
    }

    // The top goes level by level; below it each subtree is one task.
    Branch build() const {
        const Size count = spare_.count;
        Branch whole{{{0, static_cast<Index>(count)}}, std::vector<double>(2 * dimension_)};
        Size first = 0, depth = 0;
        for (; count >> depth > 512 && depth < 5; ++depth) {
            const Size width = std::ssize(whole.nodes) - first;
            std::vector<Index> middles(width);
            parallel_for(width, count > 8192 ? 1 : width, [&](Size i, Size end) {
                for (; i < end; ++i) middles[i] = split(whole, first + i, depth);
            });
            for (Size i = 0; i < width; ++i) add_children(whole, first + i, middles[i]);
            first += width;
        }
        std::vector<Branch> subtrees(whole.nodes.size() - first);
        parallel_for(std::ssize(subtrees), 1, [&](Size i, Size) {
            const Node root = whole.nodes[first + i];
            subtrees[i].nodes.reserve((root.end - root.begin) / 4 + 1);
            subtrees[i].boxes.reserve(2 * dimension_ * subtrees[i].nodes.capacity());
            subtrees[i].nodes.push_back(root);
            subtrees[i].boxes.resize(2 * dimension_);
            grow(subtrees[i], 0, depth);
        });
        whole.nodes.reserve(count / 5);
        whole.boxes.reserve(2 * dimension_ * whole.nodes.capacity());
        for (Branch& subtree : subtrees) graft(whole, first++, subtree);
        return whole;
    }

private:
    void graft(Branch& whole, Size at, Branch& subtree) const {
        for (Node& node : subtree.nodes)
            if (node.left != 0) node.left += static_cast<Index>(whole.nodes.size() - 1);
        const auto below = subtree.boxes.begin() + 2 * dimension_;
        whole.nodes[at] = subtree.nodes[0];
        std::copy(subtree.boxes.begin(), below, &whole.boxes[2 * dimension_ * at]);
        whole.nodes.insert(whole.nodes.end(), subtree.nodes.begin() + 1, subtree.nodes.end());
        whole.boxes.insert(whole.boxes.end(), below, subtree.boxes.end());
    }

    void grow(Branch& branch, Size parent, Size depth) const {
        add_children(branch, parent, split(branch, parent, depth));
        if (const Index left = branch.nodes[parent].left; left != 0) {
            grow(branch, left, depth + 1);
            grow(branch, left + 1, depth + 1);
        }
    }

    void add_children(Branch& branch, Size parent, Index middle) const {
        if (middle == 0) return;
        const Node node = branch.nodes[parent];
        branch.nodes[parent].left = static_cast<Index>(branch.nodes.size());
        branch.nodes.push_back({node.begin, middle});
        branch.nodes.push_back({middle, node.end});
        branch.boxes.resize(2 * dimension_ * branch.nodes.size());
    }

    // Returns the widest axis, or -1 if the points are all equal.
    Index fit_box(const Columns& points, const Node& node, double* box) const {
        Index widest = -1;
        double width = 0;
        for (Index axis = 0; axis < dimension_; ++axis) {
            const double* x = points.column(axis);
            const Doubles first = splat(x[node.begin]);
            Doubles low = first, high = first;
            for (Size at = node.begin; at < node.end; at += kLanes) {
                const Doubles values = load_first(x + at, node.end - at, first);
                low = least(low, values);
                high = most(high, values);
            }
            box[axis] = least(low);
            box[dimension_ + axis] = most(high);
            widest = box[dimension_ + axis] - box[axis] > width ? axis : widest;
            width = std::max(width, box[dimension_ + axis] - box[axis]);
        }
        return widest;
    }

    // The mean is quick to find, but outliers could hold it at the edge for level after level.
    static double middle_of(const double* x, Size size) {
        if (size <= 512) {
            Doubles total{};
            for (Size at = 0; at < size; at += kLanes)
                total += load_first(x + at, size - at, Doubles{});
            return sum(total) / static_cast<double>(size);
        }
        const Size samples = size > 4096 ? kMostSamples : 15;
        double sample[kMostSamples];
        for (Size i = 0; i < samples; ++i) sample[i] = x[(2 * i + 1) * size / (2 * samples)];
        std::nth_element(sample, sample + samples / 2, sample + samples);
        return sample[samples / 2];
    }

    // It is stable, so the points of a leaf are in order of index.
    Index deal(const Columns& from, const Columns& to, const Node& node) const {
        const auto goes_left = [&, x = from.column(node.axis)](Size at) {
            const Doubles split = splat(node.split);
            return at_most(split, load_first(x + at, node.end - at, split)) ^ first_lanes(kLanes);
        };
        Index middle = node.begin;
        for (Size at = node.begin; at < node.end; at += kLanes)
            middle += __builtin_popcount(goes_left(at));
        const auto deal_column = [&](const auto* source, auto* target) {
            for (Size at = node.begin, left = at, right = middle; at < node.end; at += kLanes) {
                const unsigned mask = goes_left(at);
                unzip(mask, node.end - at, source + at, target + left, target + right);
                left += __builtin_popcount(mask);
                right += kLanes - __builtin_popcount(mask);
            }
        };
        for (Size a = 0; a < dimension_; ++a) deal_column(from.column(a), to.column(a));
        deal_column(from.ids.data(), to.ids.data());
        return middle;
    }

    // Returns where the right child starts, or 0 for a leaf.
    Index split(Branch& branch, Size at, Size depth) const {
        const Columns &from = *sides_[depth % 2], &to = *sides_[1 - depth % 2];
        Node node = branch.nodes[at];
        double* box = &branch.boxes[2 * dimension_ * at];
        const Size size = node.end - node.begin;
        branch.nodes[at].axis = node.axis = fit_box(from, node, box);
        if (size > kLeafSize && node.axis >= 0) {
            const double low = box[node.axis], high = box[dimension_ + node.axis];
            node.split = std::min(middle_of(from.column(node.axis) + node.begin, size), high);
            if (node.split <= low) node.split = std::nextafter(low, high);  // no side may be empty
            branch.nodes[at].split = node.split;
            return deal(from, to, node);
        }
        if (&from == &spare_) {
            for (Size a = 0; a < dimension_; ++a)
                std::copy_n(from.column(a) + node.begin, size, to.column(a) + node.begin);
            std::copy_n(&from.ids[node.begin], size, &to.ids[node.begin]);
        }
        return 0;
    }

    Size dimension_;
    Columns spare_;
    std::array<const Columns*, 2> sides_{};
};

}  // namespace

Tree::Tree(Input points, bool projected)
    : projected_(projected),
      bucket_size_((points.cols() <= 3 ? 6 : 12) * std::max<Size>(kLanes, 4)) {
    checked_points(points, kMostColumns);
    points_.resize(points.rows(), points.cols());
    parallel_for(points.rows(), 8192, [&](Size begin, Size end) {
        for (Size i = begin; i < end; ++i) points_.set(i, points.row(i), static_cast<Index>(i));
    });
    Branch whole = Splitter(points_).build();
    nodes_ = std::move(whole.nodes);
    boxes_ = std::move(whole.boxes);
}

}  // namespace pm
