"""Retrieve: the cases most like a query. `retrieve.py` has the stages in order."""
