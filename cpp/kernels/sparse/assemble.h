// Sums small dense blocks, one for each patch of points, into a sparse matrix.
#pragma once

#include "support/view.h"

namespace pm {

// Block p lies on the rows and columns `members[p]`. With no `indices` this counts the entries of
// each row into `indptr[1:]`. The columns of a row come out in no particular order.
void sum_blocks(View<const Size> members, Input blocks, View<Size> indptr, View<Index> indices,
                Output values);

// Turns CSR into blocks of `height` rows by one column. With no `columns`, it counts each
// row of blocks into `starts[1:]`.
void stack_rows(View<const Size> indptr, View<const Index> indices, Input values, Size height,
                View<Size> starts, View<Index> columns, Output stacked);

}  // namespace pm
