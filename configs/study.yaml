# A study to start from. `simstudy list` shows the models and their estimators.
title: How biased is the maximum likelihood estimate of a rate?

model: exponential
params:
  rate: 2           # the truth; a list such as [0.5, 2] tries each value
sample_sizes: [5, 20, 100, 1000]
replications: 50000

estimators:
  - mle
  - name: corrected
    formula: (n - 1) / sum(x)    # x is the sample
    target: rate

claims:
  - bias(mle) == rate / (n - 1)
  - unbiased(corrected)
  - consistent(mle)
