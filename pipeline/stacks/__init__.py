"""One folder for each language. Each has a `Stack` (see proof/stack.py), which wiring.py registers."""
