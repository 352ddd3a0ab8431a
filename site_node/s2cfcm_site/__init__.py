"""One site: its table, its policy, its half of a round and its connection."""
