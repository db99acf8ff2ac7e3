// Loops that share their work between the calling thread and its helpers.
#pragma once

#include <atomic>
#include <functional>

#include "support/view.h"

namespace pm {

// What the calling thread may use. Workers keep the defaults, so nested loops run serially.
struct CallContext {
    int threads = 1;
    void (*check_interrupt)() = nullptr;         // throws to stop the call
    const std::atomic<bool>* stopped = nullptr;  // set when another thread of the call has thrown
};
CallContext& call_context();

// Throws if the call is to stop. Cheap enough to call every few microseconds.
void poll_interrupt();

// Runs body(begin, end) over [0, count) in chunks of `grain`. The chunks do not depend on the
// number of threads, so neither do the results.
void parallel_for(Size count, Size grain, const std::function<void(Size, Size)>& body);

// A chunk length that is worth a thread, for items of about `work` operations each.
inline Size grain_for(Size work) { return 1 + (Size{1} << 16) / (work + 1); }

}  // namespace pm
