// LLE weights (Roweis and Saul 2000), and their assembly into the rows of W or I - W.
#pragma once

#include "support/view.h"

namespace pm {

// Fills `weights` on the given pattern with the weights that rebuild each centre from its row.
// The ridge is c + reg * trace. With `subtract`, the rows hold their own index and become rows of
// I - W. A row whose system is singular is marked in `failed`.
void lle_weights(Input points, Input centres, View<const Size> indptr, View<const Index> indices,
                 double c, double reg, bool subtract, Output weights, View<std::uint8_t> failed);

// Writes each row of `neighbors` in ascending order. A wider `pattern` also gets the diagonal.
void assemble_pattern(View<const Size> neighbors, View<Index> pattern);

}  // namespace pm
