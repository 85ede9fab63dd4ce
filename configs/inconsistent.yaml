# Does more data always help?
#
# An estimator is consistent if its errors shrink to zero as n grows. Being unbiased does not make
# it so, and neither does being the maximum likelihood estimate.
#
# Here n counts pairs. Each pair has its own unknown mean, and all share one variance (Neyman and
# Scott's problem). Every new pair brings a new unknown, so the MLE settles on half the variance.
title: Does more data always help?

model: neyman_scott
params: {sigma: 2, per_group: 2}

sample_sizes: [3, 10, 30, 100, 1000]
replications: 2e4
seed: 1

estimators:
  - mle          # the squared deviations within pairs, over 2n
  - corrected    # the same over n
  - name: first_pair   # unbiased, but it ignores every pair after the first
    formula: (x[0, 0] - x[0, 1])^2 / 2
    target: variance

claims:
  - claim: consistent(mle)
    expect: refuted
  - mean(mle) == sigma^2 / 2
  - consistent(corrected)
  - rate(corrected) == -1/2   # a hundred times the data, a tenth of the error
  - unbiased(first_pair)
  - claim: consistent(first_pair)
    expect: refuted
