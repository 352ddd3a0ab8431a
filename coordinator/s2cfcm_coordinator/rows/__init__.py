"""The rows layout. `algorithm.py` is the whole run, and the other modules are its steps."""
