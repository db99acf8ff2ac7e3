#include "kernels/sparse/fronts.h"

#include <algorithm>
#include <utility>

#include "support/parallel.h"

namespace pm {
namespace {

// Zeros may be stored to make fewer, wider fronts, which run faster.
bool worth_merging(Size pivots, Size updates, Size zeros) {
    const Size stored = pivots * (updates + pivots / 2);
    // Handing on a large complement costs as much as eliminating dozens of pivots.
    const Size free = 24 + updates * std::min<Size>(32, updates / 48);
    return zeros <= free || zeros * (pivots < 16 ? 5 : 16) <= stored;
}

double cost_of(const Front& front) {
    const auto size = static_cast<double>(front.size());
    return size * size * (front.pivots + 24) + 2000;
}

}  // namespace

Plan::Plan(const Pattern& pattern, bool symmetric) {
    const Graph graph(pattern, symmetric);
    order = elimination_order(graph);
    position = inverse_of(order);
    poll_interrupt();
    find_fronts(graph, postorder(graph));
    share_out();
    for (Index& vertex : order) vertex = graph.original[vertex];
    position = inverse_of(order);
}

// Renumbers the elimination tree so that subtrees are contiguous, each with its largest child
// last, and returns the parents.
std::vector<Index> Plan::postorder(const Graph& graph) {
    const Index n = graph.size();
    std::vector<Index> parents(n, n), ancestors(n, n), sizes(n + 1, 1), heaviest(n + 1, -1);
    for (Index j = 0; j < n; ++j) {
        for (const Index vertex : graph[order[j]]) {
            for (Index i = position[vertex]; i < j;) {
                const Index next = std::exchange(ancestors[i], j);
                if (next == n) parents[i] = j;
                i = next;
            }
        }
    }
    for (Index j = 0; j < n; ++j) {
        sizes[parents[j]] += sizes[j];
        if (heaviest[parents[j]] < 0 || sizes[j] >= sizes[heaviest[parents[j]]])
            heaviest[parents[j]] = j;
    }
    std::vector<Index> renamed(n + 1, n), next_free(n + 1, 0), new_order(n), new_parents(n);
    for (Index j = n - 1; j >= 0; --j) {
        const Index parent = parents[j];
        renamed[j] =
            heaviest[parent] == j ? renamed[parent] - 1 : (next_free[parent] += sizes[j]) - 1;
        next_free[j] = renamed[j] + 1 - sizes[j];
        new_order[renamed[j]] = order[j];
        new_parents[renamed[j]] = renamed[parent];
    }
    order = std::move(new_order);
    position = inverse_of(order);
    return new_parents;
}

// An unknown changes what its own row and its children change. While unknowns follow their last
// child, that set is kept and extended, so the cost is the size of the fronts, not of the factor.
void Plan::find_fronts(const Graph& graph, const std::vector<Index>& parents) {
    const Index n = graph.size();
    std::vector<Index> waiting(n + 1, -1);  // the last closed front whose parent is this unknown
    std::vector<Index> marks(n, -1), members(n + 1);
    Index chain = -1;
    Size count = 0, sorted = 0, zeros = 0;
    Front open;

    // Ends the open front before unknown `end`. The first `known` members are its rows.
    const auto close = [&](Index end, Size known) {
        std::sort(&members[sorted], &members[known]);
        std::inplace_merge(members.data(), &members[sorted], &members[known]);
        const Size passed = std::lower_bound(members.data(), &members[known], end) - members.data();
        open.pivots = end - open.first;
        open.updates = static_cast<Index>(known - passed);
        open.rows = std::ssize(rows);
        open.offset = entries;
        open.sibling = std::exchange(waiting[parents[end - 1]], static_cast<Index>(fronts.size()));
        rows.insert(rows.end(), &members[passed], &members[known]);
        entries += open.size() * open.pivots;
        largest_front = std::max(largest_front, open.size());
        operations += cost_of(open);
        fronts.push_back(open);
        std::copy(&members[passed], &members[count], members.data());
        count -= passed;
        sorted = known - passed;
        open = Front{end};
        zeros = 0;
    };

    for (Index j = 0; j < n; ++j) {
        const bool follows = j > 0 && parents[j - 1] == j;
        if (!follows) {
            if (j > 0) close(j, count);
            count = sorted = 0;
            chain = j;
        }
        const Size known = count;
        const auto add = [&](Index row) {
            const bool fresh = (row > j) & (marks[row] != chain);
            members[count] = row;
            marks[row] = chain;
            count += static_cast<Size>(fresh);
        };
        for (const Index vertex : graph[order[j]]) add(position[vertex]);
        for (Index child = waiting[j]; child >= 0; child = fronts[child].sibling)
            for (const Index row : rows_of(fronts[child])) add(row);
        if (follows && count > known) {
            zeros += (count - known) * (j - open.first);
            if (!worth_merging(j - open.first, count - (j - open.first), zeros)) close(j, known);
        }
        for (Index child = waiting[j]; child >= 0;)
            child = std::exchange(fronts[child].sibling, std::exchange(open.last_child, child));
    }
    close(n, count);
}

// The split is fixed, so that sums are formed in one order on any number of threads.
void Plan::share_out() {
    const auto count = static_cast<Index>(fronts.size());
    double share = std::max(operations / 48, 1e6), above = 0;
    std::vector<double> below(count);
    for (Index f = 0; f < count; ++f) {
        below[f] = cost_of(fronts[f]);
        for (Index child = fronts[f].last_child; child >= 0; child = fronts[child].sibling)
            below[f] += below[child];
        if (below[f] > share) above += cost_of(fronts[f]);
    }
    // A curve's tree is two long chains, of fronts too small to share among threads.
    if (above > 0.7 * operations && largest_front < 256) share = 0.55 * operations;
    double gathered = share;
    std::vector<bool> is_root(count, true);
    for (Index f = 0; f < count; ++f)
        for (Index child = fronts[f].last_child; child >= 0; child = fronts[child].sibling)
            is_root[child] = below[f] > share;
    for (Index f = 0, begin = 0; f < count; ++f) {
        if (below[f] > share) {
            top.push_back(f);
            gathered = share;
        } else if (!is_root[f]) {
            continue;
        } else if (gathered + below[f] <= share) {
            tasks.back().end = f + 1;
            gathered += below[f];
        } else {
            tasks.push_back({begin, f + 1});
            gathered = below[f];
        }
        begin = f + 1;
    }
}

}  // namespace pm
