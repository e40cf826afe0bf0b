#pragma once

// Classical machine learning, with scikit-learn's names, defaults and results.

#include "weft/ml/boosting.h"
#include "weft/ml/cluster.h"
#include "weft/ml/decomposition.h"
#include "weft/ml/discriminant.h"
#include "weft/ml/estimator.h"
#include "weft/ml/forest.h"
#include "weft/ml/hist_boosting.h"
#include "weft/ml/linear.h"
#include "weft/ml/metrics.h"
#include "weft/ml/mixture.h"
#include "weft/ml/model_selection.h"
#include "weft/ml/naive_bayes.h"
#include "weft/ml/neighbors.h"
#include "weft/ml/pipeline.h"
#include "weft/ml/preprocessing.h"
#include "weft/ml/table.h"
