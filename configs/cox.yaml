# Your own model and estimators, from the Python file beside this one.
# Cox's model comes from another library, so first: pip install statsmodels
#
# When the hazard rises with time (shape 2), a model that takes it for constant shrinks the effect
# of treatment, however large the trial. Cox's model makes no such assumption.
title: Cox regression against a constant hazard, on censored data

model: cox.py:simulate
params:
  log_hr: -0.5      # a numeric param is also the truth of the target with its name
  shape: [1, 2]
  follow_up: 3
sample_sizes: 80
replications: 1000

estimators:
  - cox.py:cox
  - cox.py:constant_hazard

contrasts: [bias, coverage]   # each estimator minus the first, on the same data sets

claims:
  - claim: bias(cox) == 0
    within: 0.07
  - claim: coverage(cox) > 0.9
  - claim: bias(constant_hazard) > 0.1
    when: shape == 2
