"""The coordinator: starts, rounds, stages, the collaboration matrix and the server."""
