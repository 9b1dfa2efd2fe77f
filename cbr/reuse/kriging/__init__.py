"""Kriging: one estimator for classes, numbers and rewards. Start reading at `estimator.py`."""
