#include "kernels/sparse/factor.h"

#include <atomic>
#include <cmath>
#include <map>
#include <mutex>
#include <numeric>
#include <utility>

#include "support/gemm.h"
#include "support/parallel.h"

namespace pm {
namespace {

constexpr Size kNarrow = 8;  // panels up to this width are factored column by column

// The two panels of a front. They are the same array if the matrix is symmetric.
struct Panels {
    Block lower, upper;
    Size size;
    Gemm& gemm;
    Size negative = 0;

    bool symmetric() const { return lower.data == upper.data; }

    // Afterwards the diagonals hold reciprocals.
    void eliminate(Size begin, Size end) {
        if (end - begin <= kNarrow) {
            for (Size j = begin; j < end; ++j) eliminate_column(begin, j);
            return;
        }
        const Size middle = begin + round_up((end - begin) / 2, kNarrow);
        eliminate(begin, middle);
        const Block left = lower.from(middle, begin), right = upper.from(middle, begin);
        const Size rows = size - middle, columns = end - middle, depth = middle - begin;
        gemm.apply({lower.from(middle, middle), left, right, rows, columns, depth, true});
        if (!symmetric())
            gemm.apply({upper.from(middle, middle), right, left, rows, columns, depth, true});
        eliminate(middle, end);
    }

    void eliminate_column(Size begin, Size j) {
        const auto catch_up = [&](Block own, Block other) {
            double* __restrict column = &own(0, j);
            for (Size k = begin; k < j; ++k) {
                const double* __restrict earlier = &own(0, k);
                const double factor = other(j, k);
                for (Size i = j; i < size; ++i) column[i] -= factor * earlier[i];
            }
        };
        catch_up(lower, upper);
        if (!symmetric()) catch_up(upper, lower);
        negative += static_cast<Size>(lower(j, j) < 0);
        const double pivot = usable_pivot(lower(j, j));
        const double inverse = symmetric() ? 1 / std::sqrt(std::abs(pivot)) : 1 / pivot;
        for (Size i = j + 1; i < size; ++i) lower(i, j) *= inverse;
        lower(j, j) = 1;
        upper(j, j) = inverse;
    }
};

// The matrix in elimination order. A row is read where it lies. Unless they mirror the rows, the
// columns below the diagonal are gathered beforehand.
class Ordered {
public:
    Ordered(const Pattern& pattern, Input values, const Plan& plan, bool symmetric)
        : pattern_(pattern), values_(values), plan_(plan), starts_(pattern.rows() + 1) {
        if (!symmetric) gather_columns();
    }

    // Calls visit(j, value) for the entries of row i with `low` <= j < `high`.
    template <class Visitor>
    void each_in_row(Size i, Size low, Size high, std::vector<Size>& chosen,
                     const Visitor& visit) const {
        if (i + 4 < pattern_.rows()) {
            const Size ahead = pattern_.indptr[plan_.order[i + 4]];
            __builtin_prefetch(&pattern_.indices[ahead]);
            __builtin_prefetch(&values_[ahead]);
        }
        const Size begin = pattern_.indptr[plan_.order[i]],
                   end = pattern_.indptr[plan_.order[i] + 1];
        if (std::ssize(chosen) < end - begin) chosen.resize(end - begin);
        Size count = 0;
        for (Size at = begin; at < end; ++at) {
            const Index j = plan_.position[pattern_.indices[at]];
            chosen[count] = at;
            count += static_cast<Size>((j >= low) & (j < high));
        }
        for (Size c = 0; c < count; ++c)
            visit(plan_.position[pattern_.indices[chosen[c]]], values_[chosen[c]]);
    }

    template <class Visitor>
    void each_below(Size j, const Visitor& visit) const {
        for (Size at = starts_[j]; at < starts_[j + 1]; ++at) visit(rows_[at], below_[at]);
    }

private:
    void gather_columns() {
        const Size n = pattern_.rows();
        const Size parts =
            std::clamp<Size>(values_.rows() >> 15, 1, std::min(4, call_context().threads));
        const Size length = (n + parts - 1) / parts;
        std::vector<Size> next(parts * n);  // each part has its own place in every column
        const auto each = [&](const auto& visit) {
            parallel_for(n, length, [&](Size begin, Size end) {
                Size* places = &next[begin / length * n];
                std::vector<Size> chosen;
                for (Size i = begin; i < end; ++i)
                    each_in_row(i, 0, i, chosen,
                                [&](Index j, double value) { visit(places[j]++, i, value); });
            });
        };
        each([](Size, Size, double) {});
        Size total = 0;
        for (Size j = 0; j < n; ++j) {
            for (Size part = 0; part < parts; ++part)
                total += std::exchange(next[part * n + j], total);
            starts_[j + 1] = total;
        }
        rows_.reserve(total);
        below_.reserve(total);
        each([&](Size to, Size i, double value) {
            rows_[to] = static_cast<Index>(i);
            below_[to] = value;
        });
    }

    Pattern pattern_;
    Input values_;
    const Plan& plan_;
    std::vector<Size> starts_;
    Buffer<Index> rows_;
    Buffer<double> below_;
};

// Each front's Schur complement, until its parent has taken it. Large ones are handed on, since
// fresh pages cost more than the arithmetic that fills them.
template <class Storage>
class Complements {
public:
    explicit Complements(Size fronts) : held_(fronts) {}

    double* of(Index front) const { return held_[front].data(); }

    // A spare that has room for `size` numbers, or else empty storage.
    Storage& take(Index front, Size size) {
        if (size >= kLarge) {
            const std::scoped_lock lock(mutex_);
            const auto fit = spare_.lower_bound(size);
            if (fit != spare_.end() && fit->first < 3 * size)
                held_[front] = std::move(spare_.extract(fit).mapped());
        }
        return held_[front];
    }

    // Returns how many numbers were freed.
    Size release(Index front) {
        Storage storage = std::exchange(held_[front], {});
        const Size capacity = storage.capacity();
        if (capacity < kLarge) return capacity;
        const std::scoped_lock lock(mutex_);
        spare_.emplace(capacity, std::move(storage));
        return spare_.size() > kMostSpare ? spare_.extract(spare_.begin()).key() : 0;
    }

private:
    static constexpr Size kLarge = Size{1} << 15;
    static constexpr std::size_t kMostSpare = 12;
    std::vector<Storage> held_;
    std::multimap<Size, Storage> spare_;
    std::mutex mutex_;
};

// The most numbers that the complements hold at once, by a dry run on one thread.
Size peak_of_complements(const Plan& plan) {
    struct Extent {
        Size size = 0;
        Size capacity() const { return size; }
    };
    Complements<Extent> complements(std::ssize(plan.fronts));
    Size total = 0, peak = 0;
    const auto eliminate = [&](Index f) {
        const Front& front = plan.fronts[f];
        const Size size = Size{front.updates} * front.updates;
        if (Extent& extent = complements.take(f, size); extent.size == 0) {
            extent.size = size;
            total += size;
        }
        peak = std::max(peak, total);
        for (Index child = front.last_child; child >= 0; child = plan.fronts[child].sibling)
            total -= complements.release(child);
    };
    for (const Task& task : plan.tasks)
        for (Index f = task.begin; f < task.end; ++f) eliminate(f);
    for (const Index f : plan.top) eliminate(f);
    return peak;
}

// Works through fronts in order, handing each one's Schur complement to its parent.
class Eliminator {
public:
    Eliminator(const Plan& plan, const Ordered& matrix, Input shift, double* lower, double* upper,
               Complements<Buffer<double>>& complements)
        : plan_(plan),
          matrix_(matrix),
          shift_(shift),
          lower_(lower),
          upper_(upper),
          complements_(complements),
          local_(std::ssize(plan.order)) {}

    Size eliminate(Index f) {
        const Front& front = plan_.fronts[f];
        const Size size = front.size(), pivots = front.pivots, updates = front.updates;
        Panels panels{{lower_ + front.offset, size}, {upper_ + front.offset, size}, size, gemm_};
        parallel_for(pivots, grain_for(size), [&](Size begin, Size end) {
            std::fill(&panels.lower(0, begin), &panels.lower(0, end), 0.0);
            if (!panels.symmetric()) std::fill(&panels.upper(0, begin), &panels.upper(0, end), 0.0);
        });

        Index place = 0;
        for (; place < pivots; ++place) local_[front.first + place] = place;
        for (const Index row : plan_.rows_of(front)) local_[row] = place++;
        for (Size j = 0; j < pivots; ++j) {
            const Size unknown = front.first + j;
            panels.lower(j, j) = shift_[plan_.order[unknown]];
            matrix_.each_in_row(unknown, unknown, std::ssize(plan_.order), chosen_,
                                [&](Index column, double value) {
                                    (column == unknown ? panels.lower : panels.upper)(
                                        local_[column], j) += value;
                                });
            matrix_.each_below(
                unknown, [&](Index row, double value) { panels.lower(local_[row], j) += value; });
        }
        for (Index child = front.last_child; child >= 0; child = plan_.fronts[child].sibling)
            absorb_into_panels(landing(child, pivots), panels);

        panels.eliminate(0, pivots);
        // The product comes before the children's parts, which saves clearing and reading it.
        const Size area = updates * updates;
        const Block complement{complements_.take(f, area).reserve(area), updates};
        gemm_.apply({complement, panels.lower.from(pivots, 0), panels.upper.from(pivots, 0),
                     updates, updates, pivots, panels.symmetric(), true});
        for (Index child = front.last_child; child >= 0; child = plan_.fronts[child].sibling) {
            absorb_rest(landing(child, pivots), complement, pivots, panels.symmetric());
            complements_.release(child);
        }
        return panels.negative;
    }

private:
    // A child's complement, and where its rows lie in this front. The first `inside` are pivots.
    struct Landing {
        Block source;
        const Index* places;
        Size count, inside;
    };

    Landing landing(Index child, Size pivots) {
        const auto rows = plan_.rows_of(plan_.fronts[child]);
        const Size count = std::ssize(rows);
        Index* places = places_.reserve(count);
        for (Size i = 0; i < count; ++i) places[i] = local_[rows[i]];
        const Size inside = std::lower_bound(places, places + count, pivots) - places;
        return {{complements_.of(child), count}, places, count, inside};
    }

    static void absorb_into_panels(const Landing& child, const Panels& panels) {
        const Index* places = child.places;
        const Block source = child.source;
        const Size count = child.count;
        constexpr Size kRows = 32;
        parallel_for(
            child.inside, round_up(grain_for(2 * count), kRows), [&](Size begin, Size end) {
                for (Size j = begin; j < end; ++j)
                    scatter(&source(0, j), places, j, count, &panels.lower(0, places[j]), 0);
                if (panels.symmetric()) return;
                // Rows become columns, in tiles that use whole cache lines on both sides.
                for (Size top = begin; top < end; top += kRows) {
                    for (Size left = top + 1; left < count; left += kRows) {
                        const Size right = std::min(count, left + kRows);
                        for (Size i = top; i < std::min(top + kRows, end); ++i) {
                            double* __restrict to = &panels.upper(0, places[i]);
                            for (Size ahead = 0; ahead <= kRows && right + kRows < count;
                                 ahead += 8) {
                                __builtin_prefetch(&source(top + ahead, right + i - top));
                                __builtin_prefetch(to + places[right + ahead]);
                            }
                            for (Size j = std::max(left, i + 1); j < right; ++j)
                                to[places[j]] += source(i, j);
                        }
                    }
                }
            });
    }

    static void absorb_rest(const Landing& child, Block complement, Size pivots, bool symmetric) {
        const Size inside = child.inside, count = child.count;
        parallel_for(count - inside, grain_for(2 * count), [&](Size begin, Size end) {
            for (Size j = inside + begin; j < inside + end; ++j)
                scatter(&child.source(0, j), child.places, symmetric ? j : inside, count,
                        &complement(0, child.places[j] - pivots), pivots);
        });
    }

    static void scatter(const double* __restrict from, const Index* places, Size begin, Size end,
                        double* __restrict to, Size origin) {
        for (Size i = begin; i < end; ++i) to[places[i] - origin] += from[i];
    }

    const Plan& plan_;
    const Ordered& matrix_;
    Input shift_;
    double *lower_, *upper_;
    Complements<Buffer<double>>& complements_;
    Gemm gemm_;
    Buffer<Index> local_, places_;
    std::vector<Size> chosen_;
};

Pattern checked_square(View<const Size> indptr, View<const Index> indices) {
    require(indptr.rows() > 1 && is_pattern(indptr, indices, indptr.rows() - 1),
            "the pattern of a square matrix");
    return {indptr, indices};
}

}  // namespace

Factor::Factor(View<const Size> indptr, View<const Index> indices, bool symmetric)
    : symmetric_(symmetric),
      entries_(indices.rows()),
      plan_(checked_square(indptr, indices), symmetric) {
    route_updates();
}

Size Factor::bytes() const {
    const Size factors = plan_.entries * (symmetric_ ? 8 : 16);
    // A tenth more, since threads take the spares in another order than the dry run does.
    const Size complements = 8 * peak_of_complements(plan_) * 11 / 10;
    const Size gathered_columns = symmetric_ ? 0 : 12 * entries_;
    const Size packed_products = 8192 * plan_.largest_front;
    const Size unknowns = 160 * size();  // 16 right sides, and the maps into fronts
    // Huge pages, and freed blocks that the allocator keeps.
    const Size allocator = factors / 16 + std::min(factors, Size{64} << 20);
    return factors + complements + gathered_columns + packed_products + unknowns + allocator;
}

Size Factor::factorize(View<const Size> indptr, View<const Index> indices, Input values,
                       Input shift) {
    require(indptr.is(size() + 1) && indices.is(entries_), "the pattern that was ordered");
    require(values.is(entries_) && shift.is(size()),
            "a value for each entry, and a shift for each row");
    factored_ = false;
    const Ordered matrix(checked_square(indptr, indices), values, plan_, symmetric_);
    double* lower = lower_.reserve(plan_.entries);
    double* upper = symmetric_ ? lower : upper_.reserve(plan_.entries);
    Complements<Buffer<double>> complements(std::ssize(plan_.fronts));
    std::atomic<Size> negative{0};
    parallel_for(std::ssize(plan_.tasks), 1, [&](Size task, Size) {
        Eliminator eliminator(plan_, matrix, shift, lower, upper, complements);
        Size found = 0;
        for (Index f = plan_.tasks[task].begin; f < plan_.tasks[task].end; ++f)
            found += eliminator.eliminate(f);
        negative += found;
    });
    Eliminator eliminator(plan_, matrix, shift, lower, upper, complements);
    for (const Index f : plan_.top) negative += eliminator.eliminate(f);
    factored_ = true;
    return negative;
}

}  // namespace pm
