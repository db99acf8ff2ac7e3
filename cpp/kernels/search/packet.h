// Collects the nearest points of several queries at once, one query in each lane.
//
// A candidate's position takes the place of the last bits of its squared distance. A list of such
// keys is kept in order by minima and maxima alone. Keys too close to trust are left for `Nearest`.
#pragma once

#include <bit>
#include <cmath>

#include "kernels/search/nearest.h"

namespace pm {

class Packet {
public:
    static constexpr Size kMostNeighbors = 4 * kLanes - 1;  // past this, ranking once is cheaper

    // Among `points` points of `dimension` coordinates, whose sums round in the dropped bits too.
    Packet(Size k, Size points, Size dimension)
        : k_(k),
          slots_(round_up(k + 1, kStage)),
          position_bits_(static_cast<Size>(
              std::bit_ceil(static_cast<std::uint64_t>(std::max(points, 16 * dimension))) - 1)),
          blur_(1 + 4 * static_cast<double>(position_bits_ + 1) * 0x1p-52) {}

    void start() {
        std::fill_n(keys_, slots_, splat(kInfinity));
        bound_ = splat(kInfinity);
    }

    // No squared distance beyond this matters.
    Doubles bound() const { return bound_; }

    // `squares(i)` gives the squared distances to the point at `position(i)`.
    template <class Squares, class Position>
    void offer(Size count, const Squares& squares, const Position& position) {
        for (Size first = 0; first < count; first += kBatch) {
            Doubles batch[kBatch];
            Size kept = 0;
            const Doubles bound = bound_;
            for (Size i = first; i < std::min(count, first + kBatch); ++i) {
                const Doubles found = squares(i) + kLeastKey;
                batch[kept] = std::bit_cast<Doubles>(
                    (std::bit_cast<Longs>(found) & ~position_bits_) | position(i));
                kept += static_cast<Size>(at_most(found, bound) != 0);
            }
            if (kept > 0) insert(batch, kept);
        }
    }

    // The lanes whose order, and whose cut after the k-th, are beyond doubt.
    unsigned certain() const {
        unsigned lanes = first_lanes(kLanes);
        for (Size j = 0; j < k_; ++j) lanes &= at_most(keys_[j] * blur_, keys_[j + 1]);
        return lanes;
    }

    Longs positions(Size rank) const { return std::bit_cast<Longs>(keys_[rank]) & position_bits_; }

private:
    static constexpr Size kStage = 4, kBatch = 16;
    static constexpr double kLeastKey = 0x1p-1000;  // a subnormal key could be flushed to zero

    // Each stage keeps its least keys in registers, and hands the others on to the next.
    void insert(Doubles* batch, Size count) {
        for (Size stage = 0; stage < slots_; stage += kStage) {
            Doubles held[kStage];
            std::copy_n(keys_ + stage, kStage, held);
            for (Size i = 0; i < count; ++i) {
                Doubles key = batch[i];
#pragma GCC unroll 4
                for (Doubles& slot : held) {
                    const Doubles larger = most(slot, key);
                    slot = least(slot, key);
                    key = larger;
                }
                batch[i] = key;
            }
            std::copy_n(held, kStage, keys_ + stage);
        }
        bound_ = keys_[k_ - 1] * blur_;
    }

    Size k_, slots_, position_bits_;
    double blur_;
    Doubles bound_{}, keys_[kMostNeighbors + 1];
};

}  // namespace pm
