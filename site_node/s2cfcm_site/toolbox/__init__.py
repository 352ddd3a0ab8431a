"""What a site can do with its own data alone."""
