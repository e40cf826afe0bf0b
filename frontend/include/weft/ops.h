#pragma once

// The tensor language. Operators and broadcasting follow NumPy; names, defaults and results follow PyTorch. A
// negative axis counts from the end.

#include "weft/ops/activation.h"
#include "weft/ops/arithmetic.h"
#include "weft/ops/attention.h"
#include "weft/ops/convolution.h"
#include "weft/ops/creation.h"
#include "weft/ops/fft.h"
#include "weft/ops/indexing.h"
#include "weft/ops/lengths.h"
#include "weft/ops/linalg.h"
#include "weft/ops/math.h"
#include "weft/ops/movement.h"
#include "weft/ops/pooling.h"
#include "weft/ops/random.h"
#include "weft/ops/reduction.h"
#include "weft/ops/selection.h"
