"""Solutions that are lists of steps: the nearest ones, merged, completed and accounted for."""
