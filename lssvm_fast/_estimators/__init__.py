"""scikit-learn's contract: validation, labels and attributes. The numerics are in `solvers`."""
