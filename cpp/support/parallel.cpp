#include "support/parallel.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <stdexcept>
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
    if (call_context().stopped && *call_context().stopped) throw std::runtime_error("stopped");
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
    const CallContext context = call_context();
    std::atomic<Size> next{0};
    std::atomic<bool> stopped{false};
    std::exception_ptr failure;
    const auto guarded = [&](const auto& action) {
        try {
            action();
        } catch (...) {
            if (!stopped.exchange(true)) failure = std::current_exception();
        }
    };
    const auto take_chunks = [&] {
        if (!call_context().stopped) call_context().stopped = &stopped;
        for (Size begin = 0; (begin = next.fetch_add(grain)) < count;) {
            poll_interrupt();
            body(begin, std::min(count, begin + grain));
        }
    };

    std::mutex mutex;
    std::condition_variable finishing;
    std::size_t finished = 0;
    std::vector<std::thread> workers;
    const Size helpers = std::min<Size>(context.threads, (count + grain - 1) / grain) - 1;
    workers.reserve(helpers);
    for (Size i = 0; i < helpers; ++i) {
        try {
            workers.emplace_back([&] {
                guarded(take_chunks);
                const std::scoped_lock lock(mutex);
                ++finished;
                finishing.notify_one();
            });
        } catch (const std::system_error&) {
            break;  // a process at its thread limit still gets its answer
        }
    }
    call_context().threads = 1;
    guarded(take_chunks);
    // Only this thread hears Ctrl-C, so it keeps listening while the others finish.
    const auto all_done = [&] { return finished == workers.size(); };
    for (std::unique_lock lock(mutex);
         !finishing.wait_for(lock, std::chrono::milliseconds(20), all_done);)
        guarded(poll_interrupt);
    for (auto& worker : workers) worker.join();
    call_context() = context;
    if (failure) std::rethrow_exception(failure);
}

}  // namespace pm
