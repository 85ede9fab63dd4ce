# One noisy observation of each of ten unrelated means. Shrinking them all towards 0 lowers the
# total squared error, wherever the true means lie, although it may raise the error of any one.
title: Can a biased estimator beat the sample mean everywhere?

model: multivariate_normal
params:
  cov: diag(repeat(1, 10))   # the 10 × 10 identity
scenarios:
  - {name: zeros, params: {mean: "repeat(0, 10)"}}
  - {name: ones, params: {mean: "repeat(1, 10)"}}
  - {name: one_apart, params: {mean: [4, 0, 0, 0, 0, 0, 0, 0, 0, 0]}}

sample_sizes: 1
replications: 5e4

estimators:
  - {use: mle, target: mean}   # the observation itself
  - james_stein                # times 1 - 8 / sum(x^2)
  - {name: positive_part, use: james_stein, positive_part: true}   # never times less than 0

claims:
  - sum(mse(mle)) == 10
  - claim: sum(mse(james_stein)) == 2
    when: scenario == zeros
  - sum(mse(james_stein)) < sum(mse(mle))
  - sum(mse(positive_part)) < sum(mse(james_stein))
  - claim: mse(james_stein.mean[0]) > mse(mle.mean[0])   # the mean that stands apart pays for it
    when: scenario == one_apart
