# The likelihood of a standard deviation is lopsided in a small sample, and Wald's interval is not.
# Wald's interval on the log scale does better. The profile interval follows the likelihood itself,
# so it is the same on any scale.
title: Which interval covers a standard deviation best?

model: normal
params: {mu: 0, sigma: 2}

sample_sizes: [5, 10, 20, 50, 200]
replications: 2e4

estimators:
  - {use: mle, target: sigma, interval: [wald, transformed, profile]}

claims:
  - {claim: coverage(mle_wald) < coverage(mle_transformed) < coverage(mle_profile), when: n <= 20}
  - {claim: coverage(mle_profile) < 0.95, when: n <= 20}
  - {claim: coverage(mle_profile) == 0.95, within: 0.01, when: n == 200}
