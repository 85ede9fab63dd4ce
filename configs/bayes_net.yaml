# Rain makes the sprinkler less likely, and either wets the grass. The MLE of each table is a
# matter of counting. But rain and the sprinkler seldom come together, so in a small sample that
# row often has nothing to count: the MLE fails there, and simstudy reports how often.
title: How well can a Bayes net's tables be learnt by counting?

model: bayes_net
params:
  nodes:
    rain:
      states: [yes, no]
      table: [0.2, 0.8]
    sprinkler:
      states: [on, off]
      parents: [rain]
      table:
        - [0.1, 0.9]     # rain = yes
        - [0.4, 0.6]     # rain = no
    wet:
      states: [yes, no]
      parents: [rain, sprinkler]
      table:
        - [0.9, 0.1]     # rain = yes, sprinkler = on
        - [0.8, 0.2]     # rain = yes, sprinkler = off
        - [0.7, 0.3]     # rain = no, sprinkler = on
        - [0.1, 0.9]     # rain = no, sprinkler = off

sample_sizes: [20, 200, 2000]
replications: 1e5

estimators:
  - mle                      # count / total
  - {use: map, prior: 2}     # (count + 1) / (total + 2): Laplace smoothing

claims:
  - claim: unbiased(mle)
    given: success           # in the samples where it exists
  - claim: failure_rate(mle.wet[yes|rain=yes,sprinkler=on]) == (1 - 0.2 * 0.1)^n
    within: 0.02
  - claim: bias(map.wet[yes|rain=yes,sprinkler=on]) < 0   # smoothing pulls towards 1/2
  - consistent(map)
