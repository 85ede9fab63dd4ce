# The MLE of a covariance matrix divides by n, and shrinks every entry by the factor (n - 1) / n.
# Dividing by n - 1 mends that. It does not mend the correlation, in which the divisor cancels.
title: Are the sample covariance and correlation unbiased?

model: multivariate_normal
params:
  mean: [0, 0]
  cov: [[4, 1.2],
        [1.2, 1]]   # the correlation is 1.2 / sqrt(4 * 1) = 0.6

sample_sizes: [5, 20, 100, 500]
replications: 5e4

estimators: [mle, cov_unbiased, correlation]

claims:
  - unbiased(mle.mean)
  - bias(mle.cov) == -truth(mle.cov) / n
  - unbiased(cov_unbiased)
  - claim: bias(correlation) < 0
    when: n <= 100
  - consistent(correlation)
  - claim: coverage(correlation) == 0.95   # Fisher's interval
    within: 0.015
