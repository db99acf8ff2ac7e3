#include <chrono>
#include <thread>

#include "bindings/binding.h"

namespace pm {
namespace {

py::handle call_settings;  // holds a reference for the life of the process

void raise_pending_signal() {
    const py::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

// The highest x86-64 level that has a module of its own and that this processor runs.
int best_level() {
#ifdef PYMANIFOLD_X86_LEVELS
    const bool v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
    const bool v4 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                    __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                    __builtin_cpu_supports("avx512cd");
    if (v3) return v4 ? 4 : 3;
#endif
    return 1;
}

}  // namespace

Released::Released() {
    if (call_settings) {
        const auto [threads, main_thread] = call_settings().cast<std::pair<int, bool>>();
        call_context() = {threads, main_thread ? raise_pending_signal : nullptr};
    }
    state_ = PyEval_SaveThread();
}

Released::~Released() {
    try {
        PyEval_RestoreThread(state_);
    } catch (...) {
        // Python is exiting, and ends daemon threads by unwinding them. Through a destructor that
        // would abort the process, so the thread waits for the exit instead.
        for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    }
}

void bind_runtime(py::module_& module) {
    module.def("best_level", best_level);
    module.def("use_settings", [](py::function settings) { call_settings = settings.release(); });
}

}  // namespace pm
