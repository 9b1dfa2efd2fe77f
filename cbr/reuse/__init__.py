"""From cases to decisions, and from decisions back to cases."""
