"""From decisions back to cases: outcomes, retaining and the audit."""
