# Each replication has a coin of its own, whose chance of heads is drawn from a prior. The mean
# squared error is then the Bayes risk, which the posterior mean under that prior makes least.
title: What does a correct prior gain, and a wrong one lose?

model: bernoulli
params:
  p: {draw: "beta(2, 2)"}

sample_sizes: [1, 3, 10, 30]
replications: 1e5

estimators:
  - mle
  - {name: right_prior, formula: (sum(x) + 2) / (n + 4), target: p}
  - {name: wrong_prior, formula: (sum(x) + 8) / (n + 10), target: p}   # beta(8, 2)

claims:
  - mse(mle) == 0.2 / n
  - mse(right_prior) == 0.2 / (n + 4)
  - mse(right_prior) < mse(mle)
  - mse(right_prior) < mse(wrong_prior)
  - unbiased(right_prior)   # over the prior; for any one p but 1/2 it is biased
