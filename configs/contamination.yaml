title: How few outliers does it take for the median to beat the mean?

# Tukey's contaminated normal: a small share of the points is five times as spread out.
model: gaussian_mixture
params:
  weights: [[1, 0], [0.99, 0.01], [0.95, 0.05], [0.9, 0.1]]    # a list of vectors is a grid
  means: [0, 0]
  sigmas: [1, 5]
truth: {sd: 1}                  # we want the spread of the clean points, not of all of them
sample_sizes: [20, 100]
replications: 20000

estimators:
  - mean
  - {use: median, target: mean}
  - {name: trimmed, use: trimmed_mean, cut: 0.1}
  - sd
  - mad

claims:
  - claim: mse(mean) < mse(median)
    when: weights[1] <= 0.01
  - claim: mse(median) < mse(mean)
    when: weights[1] >= 0.05
  # Trimming pays from one outlier in a hundred, and costs little without any.
  - claim: mse(trimmed) < mse(mean)
    when: weights[1] > 0
  - claim: mse(trimmed) < 1.1 * mse(mean)
    when: weights[1] == 0
  - claim: mse(mad) < mse(sd)
    when: weights[1] > 0
