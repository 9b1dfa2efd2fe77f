"""Measuring a schema on cases, and learning a better one from them.

Both start from `examples`, the cases that have a solution.

- `evaluation` gets held-out advice from `cross_validation`. `accuracy` and `off_policy` turn that
  into the figures of a `report`.
- `tuning` draws a `training_set`, and builds a `distance_model` from its `feature_terms`.
  `likelihood` fits the model on `kernel_blocks`, and `method_choice` settles k and `[reuse]`.
- `retrieval_evaluation` measures retrieval alone, with `ranking_metrics` and `separation`.
"""
