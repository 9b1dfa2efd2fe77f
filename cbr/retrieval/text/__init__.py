"""Free text: planning, encoding, searching and fusing its legs."""
