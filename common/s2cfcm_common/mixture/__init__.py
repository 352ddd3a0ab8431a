"""A mixture of Gaussian numbers and categories: its likelihood, its sufficient statistics, and EM."""
