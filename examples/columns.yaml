# Four sites each see two lines of pixels of the same digits. Only the first has labels.
#   s2cfcm run examples/columns.yaml --out results/columns
layout: columns
split:
  data: digits
  features:
    - [pixel_0_*, pixel_1_*]
    - [pixel_2_*, pixel_3_*]
    - [pixel_4_*, pixel_5_*]
    - [pixel_6_*, pixel_7_*]
  labelled: 0.05
repeats: 5
compare: [alone, pooled]
