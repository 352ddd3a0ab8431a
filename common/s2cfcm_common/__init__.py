"""What sites and the coordinator share: kernels, block updates, settings and messages."""
