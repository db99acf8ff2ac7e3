// Principal components of one small patch of points.
#pragma once

#include "kernels/local/leading.h"
#include "support/buffer.h"
#include "support/dense.h"

namespace pm {

// Whether patches are small enough that a batch of them stays in the first cache. A batch finds
// every component, which wastes too much on wider patches if just a few `leading` ones are wanted.
inline bool batched(Size k, Size dimension, Size leading) {
    const Size widest = leading > 0 && leading <= 3 ? 8 : kMostBatched;
    return dimension <= std::min(k, widest) && k * dimension <= 720;
}

// Rows are padded with zeros: to `length` along the patch, and to `width` along the coordinates.
template <class T>
class PatchPca {
public:
    PatchPca(Input points, Size k);

    // Weights must sum to 1. With no `centres`, offsets are from the weighted mean, and `mean` is
    // its own offset from the first member.
    void load(Batch<T> batch, View<const Size> members, Input centres);

    void find_leading(Size count);  // variances, axes and scores of the first `count`
    void find_variances();          // all `order` variances, and nothing else

    // After `find_leading`: the scores in any basis of the offsets, whose size is returned. If a
    // ridge will hide the thinnest directions, they need not be `sharp`, and `axes` may be left
    // out.
    Size find_span(bool sharp);

    // A vector's first `count` coordinates along the axes, and the vector with such coordinates.
    void onto_axes(const T* vector, Size count, T* out) const;
    void along_axes(const T* coordinates, Size count, T* out) const;

    // sum of factors[j] * offset[j], and the reverse: offset[j] . direction for each j.
    void to_ambient(const T* factors, T* out) const;
    void to_patch(const T* direction, T* out) const;

    Size k, dimension, length, width, order;
    Buffer<T> weights, mean, variances, axes, scores;
    T total_variance{};

private:
    void form_matrix();
    Size find_dual_span()
        requires(kProblems<T> == 1);
    Size factor_gram();

    Input points_;
    bool dual_;  // the k x k matrix is the smaller, and offsets are stored point by point
    bool factored_ = false;  // the axes are the offsets, mixed by the inverse of `gram_`'s factor
    Size stride_;
    Buffer<T> offsets_, scaled_, roots_, gram_, matrix_;
    Leading leading_;
};

// For each row of `members`. Outputs other than `variances` are optional. `scores` is patches x
// count x k, `axes` patches x count x D. `variances` may be wider than count. A component with no
// variance has zero scores.
void local_pca(Input points, View<const Size> members, Input weights, Input centres,
               Output variances, Output scores, Output axes);

}  // namespace pm
