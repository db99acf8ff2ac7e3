// Frobenius series, continued from one segment to the next.
//
// On each segment, in its own variable t from 0 to 1,
//     t u' = J v,    t v' = (lambda P + L Q) u + R v,
// and `tables[segment]` holds the Taylor coefficients of J, P, Q and R. Only the first segment may
// start at a singular point, where the solution is t^exponent times a power series.
#pragma once

#include "support/view.h"

namespace pm {

// A row of `problems` is lambda, L, the exponent, and the leading u and v. `ends[problem, segment]`
// gets u and v at t = 1, scaled to unit size, and the log of the scale. `coefficients`, if given,
// gets the series of u and v on the scale of the segment's start. A series stops once its terms
// fall below `tolerance`; `unconverged` marks the problems that ran out of table first.
void frobenius_chain(Input tables, Input problems, double tolerance, Output ends,
                     Output coefficients, View<std::uint8_t> unconverged);

}  // namespace pm
