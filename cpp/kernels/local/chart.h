// Local regression in a chart of the manifold, evaluated at the query's foot point.
#pragma once

#include "support/view.h"

namespace pm {

struct ChartInputs {
    Input points, targets, sample_weights;  // the last is optional
    Input queries, distances;
    View<const Size> neighbors;  // the last column only sets the bandwidth
    Size dimension;              // 0: every direction of the patch, which is the ambient fit
    bool quadratic;
    Input ridges;  // on the highest-order terms; each gives one fit
};

// Only `values` (queries x ridges x targets) is required. The others describe the last ridge.
struct ChartOutputs {
    Output values;
    Output gradients;  // queries x targets x D
    Output spreads;    // queries x targets: the residual standard deviation at unit weight
    Output details;    // queries x 3: distance to the foot, variance factor, whether it was limited
    Output frames;     // queries x dimension x D: orthonormal tangents at the foot
    Output bending;    // queries x dimension x dimension x D: the second fundamental form in them
};

void fit_charts(const ChartInputs& inputs, const ChartOutputs& outputs);

}  // namespace pm
