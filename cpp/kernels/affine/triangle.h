// The Q R of a tall matrix, by blocks of rows that stay in cache. Q is never kept.
// This is TSQR (Demmel, Grigori, Hoemmen and Langou 2012).
#pragma once

#include "support/view.h"

namespace pm {

// `means` gets the weighted means of the columns of [points, targets]. `triangle`, if given, gets
// the first D rows of R for those columns, less their means and times the roots of the optional
// `weights`. A constant column comes out as exact zeros.
void centred_triangle(Input points, Input targets, Input weights, Output means, Output triangle);

}  // namespace pm
