"""A query flows one way: parse, plan, score, rank, explain."""
