// Triangular solves. They are bound by reading the factor, so several right sides go together.
#include "kernels/sparse/factor.h"
#include "support/dense.h"
#include "support/parallel.h"

namespace pm {
namespace {

using Four = double __attribute__((vector_size(std::min(kVectorBytes, 32))));

// Two vectors of right sides. GCC would keep one vector of twice the length in memory.
struct Wide {
    Doubles low, high;

    friend Wide operator*(double a, const Wide& b) { return {a * b.low, a * b.high}; }
    void operator+=(const Wide& b) { low += b.low, high += b.high; }
    void operator-=(const Wide& b) { low -= b.low, high -= b.high; }
};

template <int Columns, class V>
void push(Block panel, Size column, Size size, V* work) {
    V solved[Columns];
    for (int c = 0; c < Columns; ++c) {
        V value = work[column + c];
        for (int e = 0; e < c; ++e) value -= panel(column + c, column + e) * solved[e];
        work[column + c] = solved[c] = panel(column + c, column + c) * value;
    }
    for (Size i = column + Columns; i < size; ++i) {
        V value = work[i];
        __builtin_prefetch(&panel(i * Columns, column + Columns));  // the next columns
        for (int c = 0; c < Columns; ++c) value -= panel(i, column + c) * solved[c];
        work[i] = value;
    }
}

template <int Columns, class V>
void pull(Block panel, Size column, Size size, V* work) {
    V totals[Columns] = {};
    for (Size i = column + Columns; i < size; ++i) {
        __builtin_prefetch(&panel(i * Columns, column - Size{2} * Columns));
        for (int c = 0; c < Columns; ++c) totals[c] += panel(i, column + c) * work[i];
    }
    for (int c = Columns - 1; c >= 0; --c) {
        V value = work[column + c];
        value -= totals[c];
        for (int e = c + 1; e < Columns; ++e)
            value -= panel(column + e, column + c) * work[column + e];
        work[column + c] = panel(column + c, column + c) * value;
    }
}

template <class V>
void forward(const Front& front, Block panel, const Index* rows, V* x, V* work) {
    const Size size = front.size(), pivots = front.pivots;
    std::copy_n(x + front.first, pivots, work);
    for (Size i = 0; i < front.updates; ++i) work[pivots + i] = x[rows[i]];
    Size j = 0;
    for (; j + 4 <= pivots; j += 4) push<4>(panel, j, size, work);
    if (pivots - j == 3) push<3>(panel, j, size, work);
    if (pivots - j == 2) push<2>(panel, j, size, work);
    if (pivots - j == 1) push<1>(panel, j, size, work);
    std::copy_n(work, pivots, x + front.first);
    for (Size i = 0; i < front.updates; ++i) x[rows[i]] = work[pivots + i];
}

template <class V>
void backward(const Front& front, Block panel, const Index* rows, V* x, V* work) {
    const Size size = front.size(), pivots = front.pivots;
    std::copy_n(x + front.first, pivots, work);
    for (Size i = 0; i < front.updates; ++i) work[pivots + i] = x[rows[i]];
    Size j = pivots;
    for (; j >= 4; j -= 4) pull<4>(panel, j - 4, size, work);
    if (j == 3) pull<3>(panel, 0, size, work);
    if (j == 2) pull<2>(panel, 0, size, work);
    if (j == 1) pull<1>(panel, 0, size, work);
    std::copy_n(work, pivots, x + front.first);
}

}  // namespace

void Factor::route_updates() {
    const auto n = static_cast<Index>(plan_.order.size());
    routes_ = plan_.rows;
    std::vector<Index> slots(n, -1);
    for (const Task& task : plan_.tasks) {
        const Front& last = plan_.fronts[task.end - 1];
        const Index first_slot = n + static_cast<Index>(slot_owners_.size());
        for (Size at = plan_.fronts[task.begin].rows; at < last.rows + last.updates; ++at) {
            const Index row = routes_[at];
            if (row < last.first + last.pivots) continue;
            if (slots[row] < first_slot) {
                slots[row] = n + static_cast<Index>(slot_owners_.size());
                slot_owners_.push_back(row);
            }
            routes_[at] = slots[row];
        }
    }
}

template <class V, class Read, class Write>
void Factor::substitute(bool transpose, const Read& read, const Write& write) {
    const Size n = std::ssize(plan_.order), slots = std::ssize(slot_owners_);
    double *down = lower_.data(), *up = symmetric_ ? down : upper_.data();
    if (transpose) std::swap(down, up);

    V* x = reinterpret_cast<V*>(unknowns_.reserve((n + slots) * Size{sizeof(V) / 8}));
    const Buffer<V> top_work(plan_.largest_front);
    parallel_for(n, 16384, [&](Size begin, Size end) {
        for (Size i = begin; i < end; ++i) x[plan_.position[i]] = read(i);
    });
    std::fill_n(x + n, slots, V{});

    const auto descend = [&](Index f, V* work) {
        const Front& front = plan_.fronts[f];
        forward(front, {down + front.offset, front.size()}, routes_.data() + front.rows, x, work);
    };
    const auto ascend = [&](Index f, V* work) {
        const Front& front = plan_.fronts[f];
        backward(front, {up + front.offset, front.size()}, plan_.rows_of(front).data(), x, work);
    };
    const Size tasks = std::ssize(plan_.tasks), grain = plan_.entries > 30000 ? 1 : tasks;
    parallel_for(tasks, grain, [&](Size task, Size end) {
        const Buffer<V> work(plan_.largest_front);
        for (; task < end; ++task)
            for (Index f = plan_.tasks[task].begin; f < plan_.tasks[task].end; ++f)
                descend(f, work.data());
    });
    for (Size slot = 0; slot < slots; ++slot) x[slot_owners_[slot]] += x[n + slot];
    for (const Index f : plan_.top) descend(f, top_work.data());
    for (auto f = plan_.top.rbegin(); f != plan_.top.rend(); ++f) ascend(*f, top_work.data());
    parallel_for(tasks, grain, [&](Size task, Size end) {
        const Buffer<V> work(plan_.largest_front);
        for (; task < end; ++task)
            for (Index f = plan_.tasks[task].end - 1; f >= plan_.tasks[task].begin; --f)
                ascend(f, work.data());
    });

    parallel_for(n, 16384, [&](Size begin, Size end) {
        for (Size i = begin; i < end; ++i) write(i, x[plan_.position[i]]);
    });
}

template <class V>
void Factor::solve_rows(Input right, Size first, bool transpose, Output solution) {
    const Size count = std::min<Size>(sizeof(V) / 8, right.rows() - first);
    const auto read = [&](Size i) {
        V value{};
        for (Size r = 0; r < count; ++r) value[r] = right.row(first + r)[i];
        return value;
    };
    substitute<V>(transpose, read, [&](Size i, V value) {
        for (Size r = 0; r < count; ++r) solution.row(first + r)[i] = value[r];
    });
}

void Factor::solve(Input right, bool transpose, Output solution) {
    require(factored_, "factorize to come first");
    require(right.is(right.rows(), size()) && solution.is(right.rows(), size()),
            "right sides and solutions as rows of the matrix's size");
    for (Size first = 0; first < right.rows(); first += kLanes) {
        if (right.rows() - first <= Size{sizeof(Four) / 8}) {
            solve_rows<Four>(right, first, transpose, solution);
        } else {
            solve_rows<Doubles>(right, first, transpose, solution);
        }
    }
}

void Factor::step(const Step& step) {
    require(factored_, "factorize to come first");
    step.check(size());
    require(step.x.cols() > 1, "a multiple of 8 columns");
    const Size width = step.x.cols();
    for (Size column = 0; column < width; column += 2 * kLanes) {
        const Lanes<Doubles> low{step, column, width}, high{step, column + kLanes, width};
        if (high.column == width) {
            substitute<Doubles>(
                false, [&](Size i) { return low.x(i); },
                [&](Size i, Doubles value) { low.emit(i, value); });
            return;
        }
        substitute<Wide>(
            false, [&](Size i) { return Wide{low.x(i), high.x(i)}; },
            [&](Size i, const Wide& value) {
                low.emit(i, value.low);
                high.emit(i, value.high);
            });
    }
}

}  // namespace pm
