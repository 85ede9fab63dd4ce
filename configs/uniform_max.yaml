# Draw n numbers between 0 and an unknown top. The MLE of the top is the largest of them, which is
# always too small. Yet its error shrinks as 1/n, not as the usual 1/sqrt(n), and it is not normal.
title: How well does the largest observation estimate the upper end?

model: uniform
params: {low: 0, high: 10}

sample_sizes: [5, 10, 100, 1000]
replications: 5e4

estimators:
  - {use: mle, fixed: {low: 0}}       # max(x)
  - {use: umvue, fixed: {low: 0}}     # max(x) * (n + 1) / n
  - {use: moments, fixed: {low: 0}}   # 2 * mean(x)

claims:
  - bias(mle) == -high / (n + 1)
  - unbiased(umvue)
  - unbiased(moments)
  - mse(umvue) < mse(mle) < mse(moments)
  - rate(mle) == -1
  - rate(moments) == -1/2
  - claim: asymptotically_normal(mle)
    expect: refuted
