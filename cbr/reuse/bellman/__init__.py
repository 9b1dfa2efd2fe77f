"""Advice in games: values by planning over the stored steps."""
