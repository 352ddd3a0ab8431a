# The effect of δ beside a faulty site: 0 keeps β even, and large values shut out all who disagree.
#   s2cfcm run examples/selectivity.yaml --out results/selectivity
layout: rows
split:
  data: wine
  sites: 4
  labelled: 0.1
  faults:
    - {sites: [1], scrambled: 1}
repeats: 10
sweep: {model.selectivity: [0, 0.03, 0.3, 3, 30]}
