"""The compiled per-object work, and the tiled storage that it reads."""
