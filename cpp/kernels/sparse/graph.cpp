#include "kernels/sparse/graph.h"

#include <numeric>

#include "support/parallel.h"

namespace pm {

Graph::Graph(const Pattern& pattern, bool symmetric) {
    const auto n = static_cast<Index>(pattern.rows());
    std::vector<Index> label(n, -1);
    original.resize(n + 1);
    // Breadth first along the rows, which also rewrites them with the new labels.
    const Buffer<Index> forward(pattern.indptr[n]);
    std::vector<Size> forward_starts(n + 1);
    starts.assign(n + 1, 0);
    Size written = 0;
    for (Index head = 0, tail = 0, seed = 0; head < n; ++head) {
        if (head == tail) {
            while (label[seed] >= 0) ++seed;
            original[label[seed] = tail++] = seed;
        }
        if (head + 8 < tail) __builtin_prefetch(&pattern.indptr[original[head + 8]]);
        if (head + 4 < tail) __builtin_prefetch(pattern[original[head + 4]].data());
        for (const Index column : pattern[original[head]]) {
            const bool fresh = label[column] < 0;
            const Index target = label[column] = fresh ? tail : label[column];
            original[tail] = column;
            tail += static_cast<Index>(fresh);
            forward[written] = target;
            written += static_cast<Size>(target != head);
        }
        forward_starts[head + 1] = written;
    }
    original.pop_back();

    if (!symmetric)
        for (Size at = 0; at < written; ++at) ++starts[forward[at] + 1];
    for (Index i = 0; i < n; ++i)
        starts[i + 1] += starts[i] + forward_starts[i + 1] - forward_starts[i];
    targets.reserve(starts[n]);
    ends.assign(starts.begin(), starts.end() - 1);
    if (!symmetric)
        for (Index i = 0; i < n; ++i)
            for (Size at = forward_starts[i]; at < forward_starts[i + 1]; ++at)
                targets[ends[forward[at]]++] = i;
    std::vector<Index>& seen_by = label;
    std::fill(seen_by.begin(), seen_by.end(), -1);
    for (Index i = 0; i < n; ++i) {
        for (const Index source : (*this)[i]) seen_by[source] = i;
        Size end = ends[i];
        for (Size at = forward_starts[i]; at < forward_starts[i + 1]; ++at) {
            targets[end] = forward[at];
            end += static_cast<Size>(seen_by[forward[at]] != i);
        }
        ends[i] = end;
    }
}

}  // namespace pm
