# Sicker patients are more often treated, and do worse whether they are treated or not.
#
# `assume` fits other statements to the same tables. Leaving out the severity reverses the sign of
# the effect. Adjusting for a noisy score of it removes only a part of the bias, at any sample size.
title: Does adjusting for a noisy copy of a confounder remove its bias?

model:
  - severity ~ normal(0, 1)
  - score ~ normal(severity, 1)
  - treated ~ bernoulli(expit(severity))
  - outcome ~ normal(effect * treated - harm * severity, sigma)
params: {effect: 0.5, harm: 1, sigma: 1}

sample_sizes: [100, 1000]
replications: 5000
seed: 1

estimators:
  - name: adjusted
    use: mle
    assume: ["outcome ~ normal(a + effect * treated + b * severity, sigma)"]
    target: effect
  - name: noisy
    use: mle
    assume: ["outcome ~ normal(a + effect * treated + b * score, sigma)"]
    target: effect
  - name: crude
    use: mle
    assume: ["outcome ~ normal(a + effect * treated, sigma)"]
    target: effect

claims:
  - abs(bias(adjusted)) < 0.03
  - mean(crude) < 0
  - bias(crude) < bias(noisy)
  - bias(noisy) < -0.4
  - claim: coverage(noisy) < 0.01   # more data only make the wrong answer more certain
    when: n == 1000
