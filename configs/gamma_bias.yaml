# How biased is the gamma's MLE, and can the bias be removed?
#
# The MLE of the shape has no formula, and in small samples it is too large. Cox and Snell's
# correction estimates the bias from the same sample and subtracts it.
title: How biased is the MLE of the gamma's shape?

model: gamma
params: {shape: 2, scale: 1.5}

sample_sizes: [20, 50, 200, 2000]
replications: 40000
seed: 1
control_variates: true    # the score, whose mean is known to be 0, sharpens each bias

estimators: [mle, cox_snell, moments]

claims:
  - bias(mle.shape) > 0
  - claim: bias(mle.shape) == (3 * shape - 2/3) / n   # nearly the first-order bias
    when: n >= 200
    within: "10%"
  - abs(bias(cox_snell.shape)) < bias(mle.shape) / 4
  - mse(cox_snell.shape) < mse(mle.shape)
  - mse(mle.shape) < mse(moments.shape)
  - consistent(mle)

figures: [default, likelihood]
