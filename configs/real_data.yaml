title: Does the t interval keep its promise on skewed waiting times?

# The file's rows are the population, and each data set is n of them, drawn with replacement.
# These 120 waits are simulated; put your own file in their place.
model: empirical
params: {file: clinic_waits.csv, column: minutes}
sample_sizes: [5, 10, 30, 100, 500]
replications: 50000

estimators: [mean, var_unbiased, sd]

claims:
  - unbiased(mean)
  - claim: unbiased(var_unbiased)
    when: n <= 100
  - claim: bias(sd) < 0
    when: n <= 100
  # A small sample often misses the long waits, and then its mean and its sd are both too low.
  - claim: coverage(mean) < 0.94
    when: n <= 10
  - claim: coverage(mean) == 0.95
    when: n == 500
    within: 0.01
