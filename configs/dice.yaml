# Roll a loaded die n times. Each face's share of the rolls is an unbiased estimate of its chance,
# but a curved function of those shares, such as the entropy, is biased.
title: Do unbiased shares give an unbiased entropy?

model: multinomial
params:
  probs: [0.1, 0.1, 0.1, 0.1, 0.2, 0.4]

sample_sizes: [10, 30, 100, 1000]
replications: 5e4

estimators:
  - mle                    # counts / n
  - entropy_plugin         # -sum(share * log(share))
  - entropy_miller_madow   # the same, plus (faces seen - 1) / 2n

claims:
  - unbiased(mle)
  - consistent(mle)
  - bias(entropy_plugin) < 0
  - claim: bias(entropy_plugin) == -(6 - 1) / (2 * n)   # the first-order bias
    when: n == 100
    within: 10%
  - claim: abs(bias(entropy_miller_madow)) < abs(bias(entropy_plugin))
    when: n <= 100
