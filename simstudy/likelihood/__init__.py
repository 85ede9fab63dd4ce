"""Maximum likelihood for any density, on a whole block of data sets at once.

A `fitter.Fitter` turns a block into a `result.FitResult`. On the way, a `problem.Problem` says what
is maximised, `search` decides where `newton` starts and which peak wins, and `maximum` puts that
peak in the model's params. A *local search* is one run of an optimiser from one start on one
data set.

`audit` checks the search against the truth. `expectations`, `information` and
`theory` give what is known of the MLE without simulating.
"""
