"""The messages of a run, and how they cross a gRPC stream."""
