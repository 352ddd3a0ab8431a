"""Everything that can cross the network: the .proto files and their generated stubs."""
