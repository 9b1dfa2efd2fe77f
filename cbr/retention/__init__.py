"""From decisions back to cases: outcomes, retaining, folding, episodes and the audit."""
