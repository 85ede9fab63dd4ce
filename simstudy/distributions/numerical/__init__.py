"""This package computes integrals, draws and statistics from any log-density or sample."""
