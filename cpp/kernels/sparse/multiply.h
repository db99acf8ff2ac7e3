#pragma once

#include "support/view.h"

namespace pm {

// out = A x, for A in CSR and x of any width. With no `values`, they are all 1.
void csr_product(View<const Size> indptr, View<const Index> indices, Input values, Input x,
                 Output out);

}  // namespace pm
