# Each row is a study, with its effect y and its known variance v. The studies' true effects vary
# around mu with variance tau2.
#
# Maximum likelihood makes no allowance for having estimated mu, so it understates tau2 when the
# studies are few. DerSimonian and Laird's moment estimator, a formula here, does make one.
title: How should the variance between studies be estimated?

model:
  statements:
    - v ~ uniform(0.01, 0.1)
    - w = 1 / v
    - y ~ normal(mu, sqrt(tau2 + v))
  bounds: {tau2: [0, inf]}
params: {mu: 0.3, tau2: 0.2}

sample_sizes: [5, 10, 40]
replications: 20000
seed: 1

estimators:
  - {name: ml, use: mle}
  - name: dersimonian_laird
    target: tau2
    formula: >-
      max(0, (sum(w * (y - sum(w * y) / sum(w))^2) - (n - 1)) / (sum(w) - sum(w^2) / sum(w)))

claims:
  - unbiased(ml.mu)
  - bias(ml.tau2) < 0
  - abs(bias(dersimonian_laird)) < abs(bias(ml.tau2))
  - mse(ml.tau2) < mse(dersimonian_laird)   # the price of less bias
  - claim: coverage(ml.mu) < 0.9            # the interval takes tau2 for known
    when: n == 5
