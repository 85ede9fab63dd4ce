# The enemy numbers its tanks from 1 to N, and n of them are captured. The largest number seen is
# always too small a guess. Adding the mean gap between the numbers removes its bias, and beats
# doubling the mean, which is unbiased too.
title: How many tanks are there, given the serial numbers of a few?

model: discrete_uniform
params:
  N: 300            # a param of our own, since a formula uses it
  low: 1
  high: N
  replace: false    # no tank is captured twice

sample_sizes: [3, 5, 10, 30]
replications: 5e4

estimators:
  - {name: largest, formula: max(x), target: N}
  - {name: plus_gap, formula: max(x) * (1 + 1 / n) - 1, target: N}
  - {name: twice_mean, formula: 2 * mean(x) - 1, target: N}

claims:
  - bias(largest) == -(N - n) / (n + 1)
  - unbiased(plus_gap)
  - unbiased(twice_mean)
  - variance(plus_gap) == (N - n) * (N + 1) / (n * (n + 2))
  - mse(plus_gap) < mse(twice_mean)
