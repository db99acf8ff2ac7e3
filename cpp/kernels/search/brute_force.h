// Exact search with nothing to prune by: all pairs are filtered in 16 bits with a proven margin,
// and the few that pass are measured in float64.
#pragma once

#include <utility>
#include <vector>

#include "kernels/search/balls.h"
#include "kernels/search/quantized.h"

namespace pm {

class BruteForce {
public:
    // `points` must outlive this object, and `scale` must bring every norm below 1e17.
    BruteForce(Input points, Input centre, double scale);

    void nearest(Input queries, Output distances, View<Size> indices) const;

private:
    friend class BruteForceBalls;

    template <class Sink>
    void sweep(const QuantizedPoints& rows, bool symmetric, Sink& sink) const;

    Input points_;
    std::vector<double> centre_;
    double scale_;
    QuantizedPoints quantized_;
};

// One search for balls. BruteForceing costs as much to count as to fill, so the count keeps what it
// finds, unless that is too much. A fill must have the arguments of the last count.
class BruteForceBalls {
public:
    using Members = std::vector<std::pair<Index, double>>;

    explicit BruteForceBalls(const BruteForce& search) : search_(search) {}
    void balls(const Balls& balls);

private:
    const BruteForce& search_;
    std::vector<Members> kept_;
};

}  // namespace pm
