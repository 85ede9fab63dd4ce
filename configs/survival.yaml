# The worked example of Morris, White and Crowther (2019), "Using simulation studies to evaluate
# statistical methods": a two-arm trial that is followed for five years.
#
# The same three statements draw the data and give the likelihood. The exponential model is the
# Weibull with its shape held at 1, so it is right in one scenario and wrong in the other.
title: What does a wrong baseline hazard do to a log hazard ratio?

model:
  - treated ~ bernoulli(0.5)
  - hazard = base * exp(log_hr * treated)
  - time ~ censored(weibull(shape, hazard^(-1 / shape)), upper=5)
params: {base: 0.1, shape: [1, 1.5], log_hr: -0.5}

sample_sizes: 300
replications: 10000
seed: 1

estimators:
  - {name: exponential, use: mle, fixed: {shape: 1}, target: log_hr}
  - {name: weibull, use: mle, target: log_hr}
  - {use: cox, response: time, covariates: [treated], target: log_hr}

claims:
  - claim: bias(exponential) > 0.03   # the effect is understated
    when: shape == 1.5
  - abs(bias(weibull)) < 0.02
  - abs(bias(cox)) < 0.02
  - claim: coverage(weibull) == 0.95
    within: 0.015
  - empirical_se(cox) < 1.02 * empirical_se(weibull)   # not knowing the baseline costs little

labels: {n: Patients, log_hr: '$\theta$', shape: '$\gamma$'}
tables:
  - name: main
    rows: [shape, measure]
    columns: estimator
    measures: [bias, empirical_se, model_se, coverage]
    digits: 3
