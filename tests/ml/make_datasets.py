"""Writes datasets.safetensors: the small data sets that scikit-learn bundles, as NAME.x and NAME.y.

All but the last come from the UCI Machine Learning Repository (CC BY 4.0):
  iris           R. A. Fisher, 1936
  wine           S. Aeberhard and M. Forina, 1991
  digits         E. Alpaydin and C. Kaynak, 1998
  breast_cancer  W. Wolberg, O. Mangasarian and W. N. Street, 1995
  diabetes       B. Efron, T. Hastie, I. Johnstone and R. Tibshirani, "Least Angle Regression", 2004
"""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from sklearn import datasets

NAMES = ("iris", "wine", "digits", "breast_cancer", "diabetes")


def main():
    tensors = {}
    for name in NAMES:
        x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        tensors[f"{name}.x"] = np.ascontiguousarray(x, np.uint8 if name == "digits" else np.float64)
        tensors[f"{name}.y"] = np.ascontiguousarray(
            y, np.float64 if name == "diabetes" else np.int64
        )
    save_file(tensors, Path(__file__).with_name("datasets.safetensors"))


if __name__ == "__main__":
    main()
