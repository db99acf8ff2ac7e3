// A thread that lends itself to one parallel loop after another.
//
// Starting a thread costs as much as a small loop, so a helper waits a moment for the next one.
// Then it ends: no pool stands idle in the user's process, or is there for a fork to break.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

namespace pm {

class Helper {
public:
    // `work` must not throw, and must outlive `withdraw`. It may never be run.
    void offer(const std::function<void()>& work);

    // Takes the offer back. False while the helper is still at work on it.
    bool withdraw();

private:
    enum class State : std::uint8_t { kGone, kIdle, kAsked, kWorking };
    struct Mailbox {
        std::atomic<State> state{State::kGone};
        const std::function<void()>* work = nullptr;
    };
    static void serve(Mailbox& mailbox);

    std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
};

}  // namespace pm
