# Does dividing by N underestimate the variance?
#
# simstudy draws many samples from a normal distribution whose mean and variance we know, applies
# each estimator to every sample, and compares the estimates with the truth.
title: Does dividing by N underestimate the variance?

model: normal
params:
  mu: 0       # the true mean
  sigma: 2    # the true standard deviation, so the true variance is 4; try the grid [1, 2]

sample_sizes: [2, 5, 10, 30, 100, 1000]
replications: 1e5   # samples drawn at each size; four times as many halve the Monte Carlo error
seed: 1

estimators:
  - use: var_mle        # sum((x - mean(x))^2) / n, the maximum likelihood estimate
    label: 1/N
  - use: var_unbiased   # the same sum over n - 1
    label: 1/(N−1)
  - name: var_plus      # and over n + 1
    label: 1/(N+1)
    formula: sum((x - mean(x))^2) / (n + 1)
    target: variance
  - name: var_known_mu  # deviations from the true mean, over n
    label: 1/N, known μ
    formula: sum((x - mu)^2) / n
    target: variance
  - mean

# Each claim gets a verdict: supported, refuted or inconclusive.
claims:
  - claim: unbiased(var_mle)
    expect: refuted
  - bias(var_mle) == -sigma^2 / n         # it is too small, by this much
  - unbiased(var_unbiased)
  - mean(var_unbiased) > mean(var_mle)    # dividing by n - 1 enlarges the estimate
  - unbiased(var_known_mu)                # with the true mean in the sum, it is 1/n that is unbiased
  - claim: n / (n - 1) * mean(var_known_mu) > sigma^2   # and 1/(n - 1) overshoots
    when: n <= 100
  - consistent(var_mle)                   # the bias fades as n grows
  - claim: mse(var_plus) < mse(var_mle) < mse(var_unbiased)  # unbiased is not the most accurate
    when: n <= 100
  - unbiased(mean)

figures:
  - kind: bias          # the question in the title, and nothing else
    estimators: [var_mle, var_unbiased]
    width: 5
  - {kind: bias, name: bias_of_all}
  - mse
  - consistency
  - {kind: distributions, estimators: [var_mle, var_unbiased]}
