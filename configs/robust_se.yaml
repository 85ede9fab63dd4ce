# Can robust standard errors be trusted with 3 treated of 30?
#
# The treatment does nothing on average, but it may make the outcome more variable. Sandwich
# standard errors (HC0 to HC3) allow for that in large samples. Here they must judge the treated
# group's variance from just three people.
title: Can robust standard errors be trusted with 3 treated of 30?

model: linear_regression
params:
  intercept: 0
  coefs: [0]
  covariates:
    binary: {0: {count: n / 10}}  # exactly a tenth are treated; {0: 0.1} would toss a coin for each
scenarios:
  - name: equal
    params: {sigma: 1}
  - name: unequal                 # the treated have twice the standard deviation
    params:
      noise: {scale: "1 + x[0]"}

sample_sizes: [30, 100, 1000]
replications: 40000
seed: 1

estimators:
  - use: ols
    se: [classical, hc0, hc1, hc2, hc3]   # named ols_classical, ols_hc0, ...
    target: coefs[0]

claims:
  - claim: coverage(ols_classical) == 0.95    # the classical interval is exact for equal variances
    when: scenario == equal
    within: 0.01
  - claim: coverage(ols_classical) < 0.8      # and wrong at every n for unequal ones
    when: scenario == unequal
  - claim: coverage(ols_hc0) < coverage(ols_hc1) < coverage(ols_hc2) < coverage(ols_hc3)
    when: n == 30
  - claim: coverage(ols_hc3) < 0.92           # even the most cautious falls short with 3 treated
    when: n == 30
  - claim: se_error(ols_hc2) == 0             # although HC2's variance is right on average
    within: 0.03
  - claim: coverage(ols_hc0) == 0.95          # with 100 treated, even the boldest is nearly right
    when: n == 1000
    within: 0.015
