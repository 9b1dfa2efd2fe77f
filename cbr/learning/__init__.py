"""Measuring a schema on cases, and learning a better one from them.

Both start from `examples`, the cases that have a solution, with the `timeline` of their outcomes.
`leaks` looks for what would flatter a figure, and `splits` says what may answer for each case.

- `evaluation` gets held-out `predictions` through `cross_validation`. `accuracy`, `off_policy` and
  `periods` turn those into the figures of a `report`.
- `tuning` has three stages. `drift` finds the half-life, `feature_tuning` the measures and the
  method, and `text_choice` the settings for text.
- `feature_tuning` draws a `training_set`, and builds a `distance_model` from its `feature_terms`.
  `likelihood` fits the model on `kernel_blocks`, and `method_choice` settles k and `[reuse]`.
- `retrieval_evaluation` measures retrieval alone, with `ranking_metrics` and `separation`.
"""
