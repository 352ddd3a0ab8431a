format: 1
features:
  a: {}
  b:
    cuts: [-1.0, 1.0]
    values: [-2.0, 0.0, 2.0]
  c: {}
  ward:
    groups:
      low: [w0, w1]
