"""Table 1 and outcomes by cluster, from noisy sums. The coordinator runs this in rows, and each site in columns."""
