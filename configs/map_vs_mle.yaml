# A prior pulls the estimate towards what it expects. That trades variance for bias: a good trade
# when the prior is about right, a bad one when it is wrong, and less of either as the data grow.
title: When does a prior help?

model: bernoulli
params:
  p: [0.5, 0.95]   # the prior is right about the first coin and wrong about the second

sample_sizes: [5, 20, 100, 500]
replications: 5e4

estimators:
  - mle                                      # heads / n
  - {use: map, prior: [3, 3]}                # (heads + 2) / (n + 4), under a Beta(3, 3) prior
  - {use: posterior_mean, prior: [3, 3]}     # (heads + 3) / (n + 6)
  - {name: map_flat, use: map, prior: [1, 1]}

claims:
  - same(map_flat, mle)                      # with a flat prior, the posterior's mode is the MLE
  - bias(map) == 2 * (1 - 2 * p) / (n + 4)
  - variance(map) < variance(mle)
  - claim: mse(posterior_mean) < mse(map) < mse(mle)
    when: p == 0.5
  - claim: mse(map) > mse(mle)
    when: p == 0.95
  - consistent(map)                          # the data outweigh the prior in the end
