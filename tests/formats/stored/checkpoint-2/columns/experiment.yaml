layout: columns
schema:
  ignore:
  - truth
sites:
- data: north.csv
  name: north
- data: east.csv
  name: east
- data: south.csv
  name: south
tolerance: 0.003
