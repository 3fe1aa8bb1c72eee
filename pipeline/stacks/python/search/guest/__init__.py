"""Runs in the sandbox, on the project's Python, with the standard library alone.

It either traces the tests or screens edits, and writes its findings beside the job, one JSON value a line.
"""
