// Collects the k nearest of a stream of candidates.
//
// There is no heap. Candidates within a bound are packed into a short list, which is ranked once
// at the end, or when it fills. The bound is guessed from the queries just before.
#pragma once

#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "kernels/search/columns.h"

namespace pm {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

class Nearest {
public:
    explicit Nearest(Size k)
        : k_(k),
          capacity_(2 * k + 24),
          surplus_(4.4 / std::sqrt(static_cast<double>(k))),
          squares_(capacity_ + 2 * kPad),
          distances_(capacity_ + 2 * kPad),
          ranked_distances_(capacity_ + 2 * kPad),
          ids_(capacity_ + 2 * kPad),
          ranked_ids_(capacity_ + 2 * kPad) {}

    void start(double squared_bound) {
        bound_ = squared_bound;
        count_ = 0;
    }
    double bound() const { return bound_; }
    Size count() const { return count_; }

    // A squared bound that should hold a few more than k points; zero before the first query.
    double guess() const { return guess_; }

    template <int D>
    void scan(const Columns& points, Size begin, Size end, const double* query) {
        Size count = count_;
        Doubles bound = splat(bound_);
        for (Size at = begin; at < end; at += kLanes) {
            const Doubles squares = points.squared_distances<D>(at, query);
            count += pack(at_most(squares, bound) & first_lanes(end - at), squares, &points.ids[at],
                          &squares_[count], &ids_[count]);
            if (count > capacity_) {
                count_ = count;
                shrink();
                count = count_;
                bound = splat(bound_);
            }
        }
        count_ = count;
    }

    void offer(double square, Index id) {
        squares_[count_] = square;
        ids_[count_] = id;
        count_ += static_cast<Size>(square <= bound_);
        if (count_ > capacity_) shrink();
    }

    // Ranks the list. False if the bound was too small to prove that these are the k nearest.
    bool finish() {
        if (count_ < k_) return false;
        rank();
        const double last = ranked_distances_[k_ - 1], middle = ranked_distances_[(k_ - 1) / 2];
        if (covering(last) > bound_) return false;
        const double wanted =
            k_ == 1 ? 4 * last * last : covering(last) + surplus_ * (last * last - middle * middle);
        guess_ = guess_ > 0 && guess_ < 8 * wanted ? 0.75 * guess_ + 0.25 * wanted : wanted;
        return true;
    }

    // Writes all k, or with `self` >= 0 the first k - 1 that are not that point.
    void write(Index self, double* distances, Size* indices) const {
        Size skipped = 0;
        for (Size i = 0; i < k_ - static_cast<Size>(self >= 0); ++i) {
            skipped |= static_cast<Size>(ranked_ids_[i] == self);
            distances[i] = ranked_distances_[i + skipped];
            indices[i] = ranked_ids_[i + skipped];
        }
    }

    double distance(Size i) const { return ranked_distances_[i]; }
    Index id(Size i) const { return ranked_ids_[i]; }

    // Cuts the list to k and lowers the bound to match.
    void shrink();

private:
    // Ties are judged on the distances returned, and several squares share one root.
    static double covering(double distance) { return distance * distance * (1 + 1e-15); }

    void rank();
    void rank_by_counting();
    void rank_by_buckets();

    Size k_, capacity_, count_ = 0;
    double surplus_, bound_ = 0, guess_ = 0;
    Buffer<double> squares_, distances_, ranked_distances_;
    Buffer<Index> ids_, ranked_ids_;
    bool tied_ = false;
    std::vector<Index> buckets_, starts_;
    std::vector<std::pair<double, Index>> pairs_;
};

}  // namespace pm
