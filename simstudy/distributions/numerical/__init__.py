"""What is computed from any log-density or sample: integrals, draws, rounding and statistics."""
