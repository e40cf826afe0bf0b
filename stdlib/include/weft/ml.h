#pragma once

// Classical machine learning, with scikit-learn's names, defaults and results.

#include "weft/ml/estimator.h"
#include "weft/ml/metrics.h"
#include "weft/ml/table.h"
