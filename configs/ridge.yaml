# Can a biased estimator beat least squares?
#
# With highly correlated covariates, least squares is unbiased but very noisy. Ridge regression
# adds penalty * sum(coefs^2) to the sum of squared residuals, which pulls the estimates towards 0:
# the variance falls and the bias grows.
title: Can a biased estimator beat least squares?

model: linear_regression
params:
  intercept: 0
  coefs: [1, 0.5, 0, -0.5]
  sigma: 2
  covariates: {correlation: 0.8}

sample_sizes: [15, 30, 100]
replications: 20000
seed: 1

estimators:
  - {use: ols, target: coefs}
  - use: ridge
    penalty: [1, 3, 10, 100]      # a grid: ridge_1, ridge_3, ...
    target: coefs

claims:                           # sum(...) adds over the four coefficients
  - unbiased(ols)
  - claim: unbiased(ridge_3)
    expect: refuted
  - variance(ridge_100) < variance(ridge_10) < variance(ridge_3) < variance(ridge_1) < variance(ols)
  - sum(mse(ridge_3)) < sum(mse(ridge_1)) < sum(mse(ols))   # a little bias buys a lot of variance
  - claim: sum(mse(ridge_100)) > sum(mse(ols))              # but too much does not pay
    when: n == 100

labels: {penalty: 'Penalty $\lambda$', coefs: '$\beta$'}
figures:
  - {kind: mse, name: by_penalty, x: penalty, average: targets}
  - default
