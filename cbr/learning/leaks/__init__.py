"""Ways in which a held-out case can be answered from what a live query would not have."""
