# Is logistic regression unbiased when the covariates grow with n?
#
# There is one covariate for every five observations, and the variance of x'coefs stays at 5.
# Classical theory says that the MLE's bias fades as n grows. Here it does not: Sur and Candès (2019)
# showed that the MLE tends to 1.499 times the truth.
title: Is logistic regression unbiased when the covariates grow with n?

model: logistic_regression
params:                             # there is no intercept
  coefs: repeat(sqrt(25 / n), n / 5)

sample_sizes: [200, 400]
replications: 2000
seed: 1

estimators:
  - use: mle
    target: ["coefs[0]", "coefs[1]", "coefs[2]", "coefs[3]"]   # all are alike, so four will do

claims:
  - claim: unbiased(mle)
    expect: refuted
  - median_bias(mle) > 0.3 * truth(mle)         # it is far too large at both sizes
  - claim: mean(relative_bias(mle)) == 0.499    # averaged over the four, it is near the limit
    when: n == 400
    within: 0.12
  - coverage(mle) < 0.92                        # and the 95% intervals miss too often
