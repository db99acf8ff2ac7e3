// A polynomial in a sparse matrix, in single precision, as a preconditioner.
#pragma once

#include "support/view.h"

namespace pm {

constexpr Size kRichardsonColumns = 8;  // RICHARDSON_COLUMNS in protocol.py

// From x = 0, one step x += a (right - M x) + b (x - previous x) for each row (a, b) of `steps`.
// M is the given square matrix or, if `outer_values` is given too, the outer matrix times it.
void richardson(View<const Size> indptr, View<const Index> indices, View<const float> values,
                View<const Size> outer_indptr, View<const Index> outer_indices,
                View<const float> outer_values, Input steps, View<const float> right,
                View<float> solution);

}  // namespace pm
