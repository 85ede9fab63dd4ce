# Does Firth's penalty remove the bias of logistic regression?
#
# In small samples the maximum likelihood estimate exaggerates effects. Sometimes the covariates
# separate the 0s from the 1s, and it does not exist at all: those replications are counted as
# failures, and the MLE's bias and variance describe the rest. Firth's estimate is always finite.
title: Does Firth's penalty remove the bias of logistic regression?

model: logistic_regression
params:
  intercept: -1
  coefs: [1, 0.5]
  covariates:
    binary: {1: {count: 0.4 * n}}   # x[0] is normal; x[1] is 1 for 40% of the observations

sample_sizes: [20, 50, 200]
replications: 40000
seed: 1

estimators:
  - mle
  - firth
  - {use: map, prior: [0, 2.5]}     # a normal prior on each of the coefs: its mean and sd

claims:
  - claim: failure_rate(mle) > 0.03
    when: n == 20
  - failure_rate(firth) < 0.001
  - median_bias(mle.coefs[0]) > 0
  - claim: bias(mle.coefs[0]) > 0.02        # even where it always exists, the MLE is too large
    when: n == 200
  - claim: bias(firth) == 0                 # and Firth's estimate is not
    when: n == 200
    within: 0.015
  - claim: median_abs_error(firth.coefs[0]) < median_abs_error(mle.coefs[0])
    when: n <= 50
  - claim: mse(firth) < mse(mle)
    when: n == 200
  - claim: mse(firth) < mse(mle)            # no moment is judged where so many fits fail
    when: n == 20
    expect: inconclusive
