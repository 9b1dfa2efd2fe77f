"""Revise: what is learned about stored cases. Outcomes, confirming, superseding and the audit."""
