"""What protects a sum: masks that cancel, Gaussian noise, and the accounting of its privacy loss."""
