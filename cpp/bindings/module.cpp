// Built once for each SIMD level, under that level's module name.
#include "bindings/binding.h"

#define PYMANIFOLD_DEFINE(name, variable) PYBIND11_MODULE(name, variable)

PYMANIFOLD_DEFINE(PYMANIFOLD_MODULE, module) {
    pm::bind_runtime(module);
    pm::bind_inputs(module);
    pm::bind_search(module);
    pm::bind_lle(module);
    pm::bind_sparse(module);
    pm::bind_local(module);
}
