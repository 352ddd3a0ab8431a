# The address to bind, which need not be the one that sites dial.
listen: 127.0.0.1:15970

# The sites to wait for, as their certificates name them.
sites:
- north
- east
- south

# How many seconds to wait for a site's reply, before stopping in a way that --resume can go on
# from.
deadline: 600

# `rows`: sites hold the same features of different objects. `columns`: different features of the
# same objects.
layout: rows

# How many clusters. With labels, at least one for each class; the rest are for groups that nobody
# labelled.
clusters: 3
