"""Maximum likelihood for any density, on a whole block of data sets at once.

`terms`, `calculus` and `program` differentiate and evaluate a formula. `densities` makes an
objective of it, `newton` and `simplex` climb that, and `fitter` decides where they start and what
their answer means. `quadrature` and `information` give the theory.
"""
