"""The mathematics that both ends use: the shared scale, Gaussian views and the pull of labels."""
