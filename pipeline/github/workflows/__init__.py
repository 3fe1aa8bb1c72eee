"""Reads GitHub Actions workflows as data. Nothing in them is run, and no secret is looked up."""
