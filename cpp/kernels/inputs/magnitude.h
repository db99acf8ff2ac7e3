// One pass that both checks an input and measures it.
#pragma once

#include "support/view.h"

namespace pm {

// The largest absolute value of a flat array, or 0. It is not finite if any value is not.
double magnitude(Input values);

}  // namespace pm
