"""Schemas: the role of each field, and how each feature is compared."""
