#include "bindings/binding.h"
#include "kernels/limit/series.h"
#include "kernels/lle/product.h"
#include "kernels/lle/weights.h"

namespace pm {
namespace {

// Spells out a product's last argument, the Step.
template <class... Structure, class Kernel>
auto with_step(Kernel kernel) {
    return [kernel](Structure... structure, Input x, Output out, double weighted, double same,
                    double previous) { kernel(structure..., {x, out, weighted, same, previous}); };
}

}  // namespace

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
