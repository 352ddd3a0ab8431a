# More and more of the first site's columns stand under the wrong headers. Does β shut it out?
#   s2cfcm run examples/faulty-site.yaml --out results/faulty-site
layout: rows
split: {data: digits, sites: 6}
repeats: 5
compare: [alone, pooled, fixed_beta]
sweep: {split.faults.0.scrambled: [0, 0.5, 1]}
