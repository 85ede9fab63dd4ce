"""Computes what a study lacks and stores it. It names no model, and no schedule changes a number."""
