// Uninitialised, cache-line aligned storage. std::vector would zero it on one thread first.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "support/view.h"

namespace pm {

template <class T>
class Buffer {
public:
    Buffer() = default;
    explicit Buffer(Size size) { reserve(size); }

    // Growing drops the contents.
    T* reserve(Size size) {
        if (size > capacity_ || !storage_) {
            const auto bytes = static_cast<std::size_t>(size) * sizeof(T);
            const std::size_t alignment = bytes >= kHugePage ? kHugePage : 64;
            storage_.reset();
            storage_.reset(new std::byte[bytes + alignment]);
            void* start = storage_.get();
            std::size_t space = bytes + alignment;
            data_ = static_cast<T*>(std::align(alignment, bytes, start, space));
            capacity_ = size;
#ifdef __linux__
            // Faulting in small pages costs more than most kernels' arithmetic.
            if (bytes >= kHugePage) madvise(data_, bytes, MADV_HUGEPAGE);
#endif
        }
        return data_;
    }

    T* zeroed(Size size) {
        std::fill_n(reserve(size), size, T{});
        return data_;
    }

    Size capacity() const { return capacity_; }
    T* data() const { return data_; }
    T& operator[](Size i) const { return data_[i]; }

private:
    static constexpr std::size_t kHugePage = std::size_t{1} << 21;
    std::unique_ptr<std::byte[]> storage_;
    T* data_ = nullptr;
    Size capacity_ = 0;
};

}  // namespace pm
