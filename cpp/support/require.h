// The checks that keep a kernel inside the arrays that it was given.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "support/view.h"

namespace pm {

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse(const char* expected) {
    throw std::invalid_argument(std::string("the kernel expected ") + expected);
}

// Python sees a ValueError.
inline void require(bool holds, const char* expected) {
    if (!holds) refuse(expected);
}

// Whether `indptr` cuts no more than `entries` into consecutive rows.
template <class T>
bool is_indptr(View<T> indptr, Size entries) {
    return indptr.is_vector() && indptr.rows() > 0 && indptr[0] == 0 &&
           indptr[indptr.rows() - 1] <= entries &&
           std::is_sorted(indptr.data, indptr.data + indptr.rows());
}

// Whether every index is in [0, limit). As unsigned numbers, negative ones are too large.
template <class T>
bool all_below(const T* begin, const T* end, Size limit) {
    using Unsigned = std::make_unsigned_t<T>;
    Unsigned largest = 0;
    for (const T* at = begin; at < end; ++at)
        largest = std::max(largest, static_cast<Unsigned>(*at));
    return begin == end || largest < static_cast<std::uint64_t>(limit);
}

template <class T>
bool all_below(View<const T> indices, Size limit) {
    return all_below(indices.data, indices.row(indices.rows()), limit);
}

// Whether these are the pattern of a CSR matrix with this many columns.
inline bool is_pattern(View<const Size> indptr, View<const Index> indices, Size columns) {
    return indices.is_vector() && is_indptr(indptr, indices.rows()) && all_below(indices, columns);
}

}  // namespace pm
