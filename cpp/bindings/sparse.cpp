#include "bindings/binding.h"
#include "kernels/layout/forces.h"
#include "kernels/sparse/assemble.h"
#include "kernels/sparse/factor.h"
#include "kernels/sparse/richardson.h"

namespace pm {

void bind_sparse(py::module_& module) {
    module.def("sum_blocks", sum_blocks, Compute());
    module.def("stack_rows", stack_rows, Compute());
    module.def("richardson", richardson, Compute());
    module.def("layout_forces", layout_forces, Compute());
    py::class_<Factor>(module, "Factor", py::module_local())
        .def(py::init(&build<Factor, View<const Size>, View<const Index>, bool>))
        .def("bytes", &Factor::bytes)
        .def("operations", &Factor::operations)
        .def("factorize", &Factor::factorize, Compute())
        .def("solve", &Factor::solve, Compute())
        .def("step", with_step<Factor&>(&Factor::step), Compute());
}

}  // namespace pm
