#include "bindings/binding.h"
#include "kernels/limit/series.h"
#include "kernels/lle/product.h"
#include "kernels/lle/weights.h"

namespace pm {

void bind_lle(py::module_& module) {
    using Sizes = View<const Size>;
    using Indices = View<const Index>;
    module.def("lle_weights", lle_weights, Compute());
    module.def("assemble_pattern", assemble_pattern, Compute());
    module.def("sparse_product", with_step<Sizes, Indices, Input>(sparse_product), Compute());
    module.def("line_product", with_step<Input, Indices, Sizes, Input, Input>(line_product),
               Compute());
    module.def("lattice_product",
               with_step<Sizes, Indices, Size, Sizes, Input, Input>(lattice_product), Compute());
    module.def("frobenius_chain", frobenius_chain, Compute());
}

}  // namespace pm
