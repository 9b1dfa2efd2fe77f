"""Cases on their way in: checked, set aside and encoded."""
