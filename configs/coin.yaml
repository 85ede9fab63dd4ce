# Toss a coin n times and estimate p, its chance of heads, by the share of heads.
title: Is the share of heads a good estimate of a coin's bias?

model: bernoulli
params:
  p: [0.5, 0.1]   # a fair coin, and one that seldom lands heads

sample_sizes: [10, 100, 1000]
replications: 5e4

estimators:
  - mle                 # heads / n
  - name: laplace       # Laplace's rule: one imagined head and one imagined tail
    formula: (sum(x) + 1) / (n + 2)
    target: p

claims:
  - unbiased(mle)
  - variance(mle) == p * (1 - p) / n
  - consistent(mle)
  - claim: bias(laplace) > 0         # the imagined tosses pull the estimate towards 1/2
    when: p < 0.5 and n <= 100
  - claim: mse(laplace) < mse(mle)   # which helps when the coin is fair
    when: p == 0.5

figures: [default, likelihood]
