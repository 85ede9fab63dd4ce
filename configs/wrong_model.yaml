# An MLE says nothing about whether the model fits.
#
# The data are exponential, and we fit a normal all the same. Its mu and sigma tend to the true
# mean and sd, so the estimates look fine. But the normal's standard error for sigma is half of
# what it should be, however large the sample. The sandwich does not trust the model.
title: What do standard errors mean when the model is wrong?

model: exponential
params: {rate: 1}

sample_sizes: [20, 200, 2000]
replications: 10000
seed: 1

estimators:
  - {name: trusting, use: mle, assume: normal}
  - {name: sandwich, use: mle, assume: normal, se: sandwich}

claims:
  - consistent(trusting)
  - coverage(trusting.sigma) < 0.75
  - claim: coverage(sandwich) == 0.95
    when: n == 2000
    within: 0.025
  - claim: coverage(sandwich.sigma) < 0.9   # the sandwich needs a large sample
    when: n == 20
