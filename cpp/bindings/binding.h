// What every binding needs: arrays as views, and the call's context with the GIL released.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <functional>
#include <memory>
#include <type_traits>

#include "support/parallel.h"
#include "support/step.h"

namespace py = pybind11;

// Nothing is converted: a copy of an output array would silently swallow the result.
template <class T>
struct pybind11::detail::type_caster<pm::View<T>> {
    using Array = array_t<std::remove_const_t<T>, array::c_style>;
    PYBIND11_TYPE_CASTER(pm::View<T>, const_name("numpy.ndarray | None"));

    bool load(handle source, bool /*convert*/) {
        if (source.is_none()) return true;
        if (!Array::check_(source)) return false;
        auto array = reinterpret_borrow<Array>(source);
        if (array.ndim() > 4) return false;
        for (int axis = 0; axis < 4; ++axis)
            value.shape[axis] = axis < array.ndim() ? array.shape(axis) : 1;
        if constexpr (std::is_const_v<T>) {
            value.data = array.data();
        } else {
            value.data = array.mutable_data();
        }
        return true;
    }
};

namespace pm {

// Reads the thread limit from Python, then lets other Python threads run.
class Released {
public:
    Released();
    ~Released();
    Released(const Released&) = delete;
    Released& operator=(const Released&) = delete;

private:
    PyThreadState* state_;
};
using Compute = py::call_guard<Released>;

// pybind11 registers the new object inside a constructor's guard, and that needs the GIL.
template <class Structure, class... Arguments>
std::unique_ptr<Structure> build(Arguments... arguments) {
    const Released released;
    return std::make_unique<Structure>(arguments...);
}

// Spells out a kernel's last argument, the Step.
template <class... Structure, class Kernel>
auto with_step(Kernel kernel) {
    return [kernel](Structure... structure, Input x, Output out, double weighted, double same,
                    double previous) {
        std::invoke(kernel, structure..., Step{x, out, weighted, same, previous});
    };
}

void bind_runtime(py::module_& module);
void bind_inputs(py::module_& module);
void bind_search(py::module_& module);
void bind_lle(py::module_& module);
void bind_sparse(py::module_& module);
void bind_local(py::module_& module);

}  // namespace pm
