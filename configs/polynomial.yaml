# Polynomials are fitted to a noisy sine wave. A higher degree leaves less bias, but each adds
# sigma^2 / n to the mean variance of the fitted values, so the error is least in between.
title: Which degree of polynomial balances bias against variance?

model:
  - x = (i + 0.5) / n
  - y ~ normal(sin(2 * pi * x), sigma)
params:
  sigma: 0.5
  grid: (arange(n) + 0.5) / n   # the same points as x
truth:
  fitted: sin(2 * pi * grid)

sample_sizes: 12
replications: 2e4

estimators:
  - {name: degree, use: ols, response: y, covariates: x, degree: {from: 0, to: 9, step: 1}, at: grid}

claims:
  - mean(variance(degree_0)) == sigma^2 / n
  - mean(variance(degree_3)) == 4 * sigma^2 / n
  - mean(variance(degree_9)) == 10 * sigma^2 / n
  - mean(mse(degree_3)) < mean(mse(degree_1))
  - mean(mse(degree_3)) < mean(mse(degree_9))

figures:
  - {kind: mse, x: degree, average: targets}
  - {kind: variance, x: degree, average: targets}
