#include "support/parallel.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#ifndef _WIN32
#include <pthread.h>
#endif

#include "support/helper.h"

namespace pm {
namespace {

using Clock = std::chrono::steady_clock;

std::vector<Helper>& spare_helpers() {
    thread_local std::vector<Helper> helpers;
#ifndef _WIN32
    // A forked child has no such threads, and would go on offering them work.
    [[maybe_unused]] static const int registered =
        pthread_atfork(nullptr, nullptr, [] { spare_helpers().clear(); });
#endif
    return helpers;
}

}  // namespace

CallContext& call_context() {
    thread_local CallContext context;
    return context;
}

void poll_interrupt() {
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

    const std::function<void()> help = [&] {
        guarded(take_chunks);
        call_context() = {};
    };
    const Size wanted = std::min<Size>(context.threads, (count + grain - 1) / grain) - 1;
    // They are taken out, since a signal handler may start another loop on this thread.
    std::vector<Helper> helpers;
    if (wanted > 0) helpers = std::exchange(spare_helpers(), {});
    helpers.resize(wanted);
    guarded([&] {
        for (Helper& helper : helpers) helper.offer(help);
    });
    call_context().threads = 1;
    guarded(take_chunks);
    // Only this thread hears Ctrl-C, so it keeps listening while the others finish.
    const auto sleepy = Clock::now() + std::chrono::milliseconds(1);
    for (Helper& helper : helpers) {
        while (!helper.withdraw()) {
            if (Clock::now() < sleepy) {
                std::this_thread::yield();
                continue;
            }
            std::this_thread::sleep_for(std::chrono::microseconds(50));
            guarded(poll_interrupt);
        }
    }
    if (wanted > 0) spare_helpers() = std::move(helpers);
    call_context() = context;
    if (failure) std::rethrow_exception(failure);
}

}  // namespace pm
