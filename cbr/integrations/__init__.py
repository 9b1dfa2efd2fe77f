"""Adapters for agents and for scikit-learn, built on the public API alone."""
