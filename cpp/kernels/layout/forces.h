// The forces of a layout: attraction along a graph, and repulsion from sampled points.
#pragma once

#include "support/view.h"

namespace pm {

// `positions`, `pulls` and `pushes` have a row for each axis. With the similarity q = 1 / (1 +
// d^2), point i is pulled by weight * q along each of its links, and pushed by q^2 from the points
// i + offset, modulo n. `crowding` gets the sum of q over those.
void layout_forces(View<const Size> indptr, View<const Index> indices, Input weights,
                   Input positions, View<const Size> offsets, Output pulls, Output pushes,
                   Output crowding);

}  // namespace pm
