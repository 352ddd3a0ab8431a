"""From a table to scaled, complete tiles."""
