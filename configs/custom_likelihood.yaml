# A model of your own, in one line.
#
# From the log-density alone, simstudy checks that it integrates to 1, draws from it, maximises
# the likelihood, and works out the Cramér-Rao bound and the first-order bias. This one is the
# log-logistic distribution: a lifetime whose log is logistic.
title: Does the MLE of a density of your own behave as theory says?

model:
  log_density: log(k) + log(lambda) + (k - 1) * log(lambda * x) - 2 * log(1 + (lambda * x)^k)
  support: [0, inf]
  bounds: {k: [0, inf], lambda: [0, inf]}
params: {k: 3, lambda: 0.5}

sample_sizes: [15, 50, 200]
replications: 8000
seed: 1

estimators:
  - mle
  - {name: from_median, formula: 1 / median(x), target: lambda}   # the median is 1 / lambda

claims:
  - bias(mle.k) > 0
  - mse(mle.lambda) < mse(from_median)
  - claim: coverage(mle) == 0.95
    when: n == 200
    within: 0.025
  - claim: efficiency(mle) == 1
    when: n == 200
    within: 0.15
