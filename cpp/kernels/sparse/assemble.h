// Sums small dense blocks, one for each patch of points, into a sparse matrix.
#pragma once

#include "support/view.h"

namespace pm {

// Block p lies on the rows and columns `members[p]`. With no `indices` this counts the entries of
// each row into `indptr[1:]`. The columns of a row come out in no particular order.
void sum_blocks(View<const Size> members, Input blocks, View<Size> indptr, View<Index> indices,
                Output values);

}  // namespace pm
