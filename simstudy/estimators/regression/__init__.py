"""Fits of y on covariates x. They take a block of (x, y), and know nothing of how it was drawn."""
