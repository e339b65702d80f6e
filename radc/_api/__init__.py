"""The public functions. Each validates its arguments, calls one lower layer and returns a result."""
