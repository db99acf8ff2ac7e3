// The dense product behind the factorisation, on all of the call's threads.
// Its factors are packed and tiled as in Goto and van de Geijn (2008).
#pragma once

#include "support/buffer.h"
#include "support/dense.h"

namespace pm {

// c - a b', with c of rows x columns.
struct Update {
    Block c, a, b;
    Size rows, columns, depth;
    bool trapezoid = false;  // entries above the diagonal are not needed
    bool fresh = false;      // c counts as zero, and is not read
};

// Eigen's product would pack both factors again for each thread's tile, and always reads c.
class Gemm {
public:
    void apply(const Update& update);

private:
    Buffer<double> left_, right_;
};

}  // namespace pm
