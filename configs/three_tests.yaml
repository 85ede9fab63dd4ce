# The Wald, likelihood-ratio and score tests agree in large samples, and not in small ones. For a
# normal mean the three statistics are always in that order, from largest to least. So Wald's test
# has the most power only because its size is the furthest above 5%.
title: Do the Wald, likelihood-ratio and score tests agree?

model: normal
params:
  mu: [0, 0.25, 0.5, 0.75, 1, 1.5]
  sigma: 1

sample_sizes: [6, 100]
replications: 2e4

estimators:
  - {use: mle, target: mu, null_value: 0, test: [wald, lr, score]}

claims:
  - {claim: rejection(mle_wald) > rejection(mle_lr) > rejection(mle_score), when: n == 6}
  - claim: rejection(mle_wald) == 2 * cdf(scipy.t(n - 1), -1.96 * sqrt((n - 1) / n))
    when: mu == 0
  - {claim: rejection(mle_wald) == rejection(mle_score), within: 0.03, when: n == 100}

figures: [power]
