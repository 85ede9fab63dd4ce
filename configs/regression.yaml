# Is least squares unbiased, and does that need normal noise?
#
# Each replication draws two correlated covariates and y = 1 + 2 x[0] - x[1] + noise, and fits the
# line. The noise has variance 4 in both scenarios, but in one it is strongly skewed.
title: Is least squares unbiased, and does that need normal noise?

model: linear_regression
params:
  intercept: 1
  coefs: [2, -1]
  covariates: {correlation: 0.5}
scenarios:
  - name: normal
    params: {sigma: 2}
  - name: skewed                  # the noise is shifted to have mean 0
    params:
      noise: {model: exponential, params: {rate: 0.5}}

sample_sizes: [10, 30, 100, 1000]
replications: 50000
seed: 1

estimators:
  - ols
  - name: short                   # leaves x[1] out, by holding its coefficient at 0
    use: ols
    fixed: {"coefs[1]": 0}
    target: coefs[0]
  - resid_var_mle                 # the sum of squared residuals over n
  - resid_var_unbiased            # and over n - 3, as three coefficients were fitted

claims:
  - unbiased(ols)
  - consistent(ols)
  - claim: coverage(ols) == 0.95  # exact for normal noise, and close for skewed noise once n is large
    when: scenario == normal or n == 1000
    within: 0.01
  - bias(resid_var_mle) == -3 * 4 / n
  - unbiased(resid_var_unbiased)
  - bias(short) == 0.5 * coefs[1] # x[0] takes the credit for what it shares with x[1]
  - claim: consistent(short)      # and more data do not help
    expect: refuted
