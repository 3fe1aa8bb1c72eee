"""Readers of a repository's files and commands, for detection. They run none of it."""
