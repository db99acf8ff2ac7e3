// W times a block of vectors.
//
// On a line or a lattice W is not stored. Its weights are level + slope . offset, so a row needs
// only the sums of f and of offset * f over its ball.
#pragma once

#include "support/step.h"

namespace pm {

// W is stored in blocks of kBlockRows x 1. Nearby points share most of their neighbours, so each
// row of x that is loaded serves several rows of W.
constexpr Size kBlockRows = 4;
void sparse_product(View<const Size> indptr, View<const Index> indices, Input weights,
                    const Step& step);

// Points are sorted. Point i's ball is [windows[i, 0], windows[i, 1]), and the sums start afresh
// at each of `groups`, which keeps their offsets short.
void line_product(Input positions, View<const Index> windows, View<const Size> groups, Input level,
                  Input slope, const Step& step);

// Points are sorted into lines along the last of up to four axes, at whole `positions`. A row of
// `stencil` is a run of the ball: its offset in lines, its half-length, and its offset along each
// other axis.
void lattice_product(View<const Size> line_starts, View<const Index> positions, Size line_length,
                     View<const Size> stencil, Input level, Input slope, const Step& step);

}  // namespace pm
