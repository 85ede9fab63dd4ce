# Twice the log of the likelihood ratio tends to a chi-squared distribution, with a degree of freedom
# for each equation in a true hypothesis. In a small sample it is too large, so the test rejects too
# often.
title: When does the likelihood-ratio statistic follow Wilks' chi-squared?

model: gamma
params: {shape: 2, scale: 3}

sample_sizes: [4, 15, 200]
replications: 6e4

estimators:
  - {name: one, use: mle, hypothesis: shape == 2, test: lr}
  - {name: two, use: mle, hypothesis: [shape == 2, scale == 3], test: lr}

claims:
  - {claim: one ~ chi2(1), within: 0.06, when: n >= 15}
  - {claim: two ~ chi2(2), within: 0.06, when: n >= 15}
  - {claim: one ~ chi2(1), when: n == 4, expect: refuted}
  - {claim: two ~ chi2(2), when: n == 4, expect: refuted}
  - {claim: rejection(one) > 0.05, when: n <= 15}
  - {claim: rejection(two) == 0.05, within: 0.01, when: n == 200}
