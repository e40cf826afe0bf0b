#pragma once

// Classical machine learning, with scikit-learn's names, defaults and results.

#include "weft/ml/boosting.h"
#include "weft/ml/estimator.h"
#include "weft/ml/forest.h"
#include "weft/ml/metrics.h"
#include "weft/ml/table.h"
