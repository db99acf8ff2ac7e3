#pragma once

#include "support/view.h"

namespace pm {

// out = A x, for A in CSR and x of any width.
void csr_product(View<const Size> indptr, View<const Index> indices, Input values, Input x,
                 Output out);

}  // namespace pm
