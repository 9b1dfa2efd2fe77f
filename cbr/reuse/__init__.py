"""From the nearest cases to a decision: votes, rewards and estimates."""
