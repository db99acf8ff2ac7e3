#include "bindings/binding.h"
#include "kernels/limit/series.h"
#include "kernels/lle/line_factor.h"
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
    py::class_<LineFactor>(module, "LineFactor", py::module_local())
        .def(py::init(&build<LineFactor, Input, Indices, Input, Input>), py::keep_alive<1, 2>(),
             py::keep_alive<1, 3>(), py::keep_alive<1, 4>(), py::keep_alive<1, 5>())
        .def("bytes", &LineFactor::bytes)
        .def("factorize", &LineFactor::factorize, Compute())
        .def("step", with_step<LineFactor&>(&LineFactor::step), Compute());
    module.def("lattice_product",
               with_step<Sizes, Indices, Size, Sizes, Input, Input>(lattice_product), Compute());
    module.def("frobenius_chain", frobenius_chain, Compute());
}

}  // namespace pm
