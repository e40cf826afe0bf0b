"""The benchmark of the classical estimators; bench/ml/run starts it."""
