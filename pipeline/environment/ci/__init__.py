"""Lets what CI does fill in a recipe, between the settings and the guesses."""
