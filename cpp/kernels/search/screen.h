// Exact search with nothing to prune by: all pairs are screened in 16 bits with a proven margin,
// and the few that pass are measured in float64.
#pragma once

#include <utility>
#include <vector>

#include "kernels/search/balls.h"
#include "kernels/search/panels.h"

namespace pm {

class Screen {
public:
    // `points` must outlive the screen, and `scale` must bring every norm below 1e17.
    Screen(Input points, Input centre, double scale);

    void nearest(Input queries, Output distances, View<Size> indices) const;

private:
    friend class ScreenedBalls;

    template <class Sink>
    void sweep(const Panels& rows, bool symmetric, Sink& sink) const;

    Input points_;
    std::vector<double> centre_;
    double scale_;
    Panels panels_;
};

// One search for balls. Screening costs as much to count as to fill, so the count keeps what it
// finds, unless that is too much. A fill must have the arguments of the last count.
class ScreenedBalls {
public:
    using Members = std::vector<std::pair<Index, double>>;

    explicit ScreenedBalls(const Screen& screen) : screen_(screen) {}
    void balls(const Balls& balls);

private:
    const Screen& screen_;
    std::vector<Members> kept_;
};

}  // namespace pm
