#include "support/helper.h"

#include <chrono>
#include <system_error>
#include <thread>

#ifdef __linux__
#include <pthread.h>
#include <sched.h>
#endif

namespace pm {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kPatience = std::chrono::microseconds(500);  // spans the Python between two kernels

// Linux often queues a new thread behind its parent, for milliseconds, while another core idles.
void move_off_this_core([[maybe_unused]] std::thread& thread) {
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
    cpu_set_t others = allowed;
    CPU_CLR(sched_getcpu(), &others);
    pthread_setaffinity_np(thread.native_handle(), sizeof others, &others);
    pthread_setaffinity_np(thread.native_handle(), sizeof allowed, &allowed);
#endif
}

}  // namespace

void Helper::serve(Mailbox& mailbox) {
    for (auto deadline = Clock::now() + kPatience;;) {
        State seen = mailbox.state;
        if (seen == State::kAsked && mailbox.state.compare_exchange_strong(seen, State::kWorking)) {
            (*mailbox.work)();
            mailbox.state = State::kIdle;
            deadline = Clock::now() + kPatience;
        } else if (Clock::now() < deadline) {
            std::this_thread::yield();
        } else if (seen == State::kIdle &&
                   mailbox.state.compare_exchange_strong(seen, State::kGone)) {
            return;
        }
    }
}

void Helper::offer(const std::function<void()>& work) {
    mailbox_->work = &work;
    if (mailbox_->state.exchange(State::kAsked) != State::kGone) return;
    try {
        std::thread thread([mailbox = mailbox_] { serve(*mailbox); });
        move_off_this_core(thread);
        thread.detach();
    } catch (const std::system_error&) {
        mailbox_->state = State::kGone;  // a process at its thread limit still gets its answer
    }
}

bool Helper::withdraw() {
    State seen = State::kAsked;
    return mailbox_->state.compare_exchange_strong(seen, State::kIdle) || seen != State::kWorking;
}

}  // namespace pm
