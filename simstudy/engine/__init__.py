"""Computes what a study lacks and stores it. No schedule changes a number."""
