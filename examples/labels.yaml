# What are labels worth, and what does collaboration add to them?
#   s2cfcm run examples/labels.yaml --out results/labels
layout: rows
split: {data: digits, sites: 6, skew: 0.5}
repeats: 5
compare: [alone, pooled, induced]
sweep: {split.labelled: [0.01, 0.05, 0.2]}
