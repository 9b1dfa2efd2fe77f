"""Reuse: from the nearest cases to advice. `recommend.py` has the stages in order."""
