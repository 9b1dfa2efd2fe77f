"""Retain: learning new cases, condensing a partition to its capacity, and purging."""
