"""This package finds the maximum likelihood of any density, for a block of data sets at once.

A `fitter.Fitter` turns a block into a `result.FitResult`. On the way, a `problem.Problem` says what
is maximised, `search` decides where `newton` starts and which peak wins, and `maximum` puts that
peak in the model's params. A *local search* is one run of an optimiser from one start on one
data set, and `classification` says what it found if that was no plain maximum.

`audit` checks the search against the truth. `expectations`, `information` and
`theory` give what is known of the MLE without simulating.
"""
