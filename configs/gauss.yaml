# Does dividing by N underestimate the variance?
#
# simstudy draws many samples from a normal distribution whose mean and variance we know, applies
# each estimator to every sample, and compares the estimates with the truth.
title: Does dividing by N underestimate the variance?

model: normal
params:
  mu: 0       # the true mean
  sigma: 2    # the true standard deviation, so the true variance is 4; try the grid [1, 2]

sample_sizes: [2, 5, 10, 30, 100, 1000]
replications: 1e5   # samples drawn at each size; four times as many halve the Monte Carlo error
seed: 1

estimators:
  - mean
  - var_mle         # sum((x - mean(x))^2) / n, the maximum likelihood estimate
  - var_unbiased    # the same sum over n - 1
  - name: var_plus  # and over n + 1
    formula: sum((x - mean(x))^2) / (n + 1)
    target: variance
