# This site's table. The coordinator never learns or chooses this path.
data: north.csv

# How to read the tables.
schema: {}

# The address to dial. It must be one that the coordinator's certificate names.
coordinator: 127.0.0.1:15970

# What may leave this site. The coordinator cannot loosen it.
policy:
  min_support: 3.0
  layouts:
  - rows
  max_rounds: 2000
