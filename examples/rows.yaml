# Six sites hold different digits, in skewed class mixes. One real federation: a process a site, over gRPC.
#   s2cfcm run examples/rows.yaml --out results/rows
layout: rows
split: {data: digits, sites: 6, skew: 0.5, labelled: 0.05}
