#include "support/parallel.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

namespace pm {

CallContext& call_context() {
    thread_local CallContext context;
    return context;
}

void poll_interrupt() {
    using Clock = std::chrono::steady_clock;
    thread_local Clock::time_point last;
    const auto check = call_context().check_interrupt;
    if (check == nullptr) return;
    const auto now = Clock::now();
    if (now - last < std::chrono::milliseconds(50)) return;
    last = now;
    check();
}

void parallel_for(Size count, Size grain, const std::function<void(Size, Size)>& body) {
    if (count <= grain) {
        if (count > 0) body(0, count);
        return;
    }
    std::atomic<Size> next{0};
    std::atomic<bool> failed{false};
    std::exception_ptr failure;
    const auto work = [&] {
        try {
            for (Size begin = 0; !failed && (begin = next.fetch_add(grain)) < count;) {
                body(begin, std::min(count, begin + grain));
                poll_interrupt();
            }
        } catch (...) {
            if (!failed.exchange(true)) failure = std::current_exception();
        }
    };

    const int threads = call_context().threads;
    const Size helpers = std::min<Size>(threads, (count + grain - 1) / grain) - 1;
    std::vector<std::thread> workers;
    workers.reserve(helpers);
    for (Size i = 0; i < helpers; ++i) {
        try {
            workers.emplace_back(work);
        } catch (const std::system_error&) {
            break;  // a process at its thread limit still gets its answer
        }
    }
    call_context().threads = 1;
    work();
    call_context().threads = threads;
    for (auto& worker : workers) worker.join();
    if (failure) std::rethrow_exception(failure);
}

}  // namespace pm
