"""Scores and the exact top k of one table. Start with `scorer.py`."""
