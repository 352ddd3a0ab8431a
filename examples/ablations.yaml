# Each term of the objective switched off in turn, paired with the whole on the same splits.
#   s2cfcm run examples/ablations.yaml --out results/ablations
layout: rows
split:
  data: digits
  sites: 6
  faults:
    - {sites: [1], scrambled: 1}
repeats: 5
variants:
  no label term: {model.supervision: 0}
  no collaboration term: {model.self_trust: 1}
  no learned β: {model.selectivity: 0}
  no learned metric: {model.metric: euclidean}
