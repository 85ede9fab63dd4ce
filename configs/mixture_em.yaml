title: Does k-means find the components of a mixture, as EM does?

# Each point comes from one of two overlapping normal distributions, and we are not told which.
model: gaussian_mixture
params:
  weights: [0.3, 0.7]
  means: [0, 4]
  sigmas: [0.7, 1.5]
sample_sizes: [50, 500, 5000]
replications: 2000

estimators:
  - {use: em, starts: 2}        # maximum likelihood: each point counts partly for each component
  - {use: kmeans, starts: 2}    # each point counts wholly for the nearest centre

claims:
  - consistent(em.means)
  # k-means cuts halfway between the centres, so the narrow component takes the wide one's tail.
  # More data does not cure that.
  - claim: consistent(kmeans.means)
    expect: refuted
  # The truth of `misassigned` is the share that even the true params would label wrongly.
  - mean(em.misassigned) < mean(kmeans.misassigned)
  - claim: coverage(em.means) == 0.95
    when: n == 5000
    within: 0.04
