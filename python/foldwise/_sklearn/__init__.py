"""The adapter for scikit-learn's estimators, scorers and splitters, used by the studies and the drop-ins.

Its contract: an external estimator scores exactly as in `cross_val_score` on the same splits.
"""
