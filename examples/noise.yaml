# What does more noise on the sites' statistics cost? 1 is the default, and 0 protects nothing.
#   s2cfcm run examples/noise.yaml --out results/noise
layout: rows
split: {data: breast_cancer, sites: 4, labelled: 0.1}
repeats: 5
compare: [alone]
sweep: {model.noise: [0, 1, 2, 4]}
