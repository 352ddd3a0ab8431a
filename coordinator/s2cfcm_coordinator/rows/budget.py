"""The shares of a privacy budget that a fit's questions take. Either path through a fit spends about nine tenths."""

SCALARS = 0.02  # a few counts or scores, which stand out of much noise
STEP = 0.055  # one set of sufficient statistics
STAGE = 0.26  # all the rounds of the cells, or of EM
