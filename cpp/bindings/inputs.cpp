#include "bindings/binding.h"
#include "kernels/inputs/magnitude.h"

namespace pm {

void bind_inputs(py::module_& module) { module.def("magnitude", magnitude, Compute()); }

}  // namespace pm
