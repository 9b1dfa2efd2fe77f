"""Estimators for scikit-learn, which predict from precedents and can show them."""

from cbr.core.extras import need_extra

need_extra("sklearn", "sklearn")

from cbr.integrations.estimators import Classifier, Regressor  # noqa: E402

__all__ = ["Classifier", "Regressor"]
