"""`make bench`, or python -m tests.benchmarks [NAME ...]. Every time is a ratio within this one run."""

import sys
from importlib import import_module

USUAL = ["commands", "warm", "verify", "cold_check", "intake", "memory", "growth", "pages", "hostile_text"]

for name in sys.argv[1:] or USUAL:
    print(f"## {name}", flush=True)
    import_module(f"tests.benchmarks.{name}").main()
