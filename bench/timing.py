"""The best of several calls."""

import time

_SECONDS = 0.6  # each side repeats for about this long, and its best time counts


def first_call(call):
    time.sleep(0.15)  # the last contestant's idle threads must stop spinning
    start = time.perf_counter()
    result = call()
    elapsed = time.perf_counter() - start
    return result, elapsed, 0 if elapsed > 4 else max(4, min(200, int(_SECONDS / elapsed)))


def best_time(call):
    result, best, rounds = first_call(call)
    for _ in range(rounds):
        start = time.perf_counter()
        call()
        best = min(best, time.perf_counter() - start)
    return best, result
