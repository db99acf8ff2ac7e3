// The index types, and a borrowed C-contiguous array.
#pragma once

#include <array>
#include <cstdint>

namespace pm {

using Index = std::int32_t;  // names a point
using Size = std::int64_t;   // counts points, pairs or entries

// An optional argument that was left out is a view with no data.
template <class T>
struct View {
    T* data = nullptr;
    std::array<Size, 4> shape{};

    Size rows() const { return shape[0]; }
    Size cols() const { return shape[1]; }
    T* row(Size i) const { return data + i * shape[1] * shape[2] * shape[3]; }
    T& operator[](Size i) const { return data[i]; }
    explicit operator bool() const { return data != nullptr; }

    // Whether it was given, with this shape. Missing axes count as having length 1.
    bool is(Size a, Size b = 1, Size c = 1, Size d = 1) const {
        return data != nullptr && shape == std::array{a, b, c, d};
    }
    bool is_absent_or(Size a, Size b = 1, Size c = 1, Size d = 1) const {
        return data == nullptr || is(a, b, c, d);
    }
    bool is_vector() const { return is(rows()); }
    bool is_matrix() const { return is(rows(), cols()) && cols() > 0; }
};

using Input = View<const double>;
using Output = View<double>;

constexpr Size round_up(Size value, Size step) { return (value + step - 1) / step * step; }

}  // namespace pm
