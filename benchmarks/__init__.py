"""Measurements of foldwise beside other tools. Run them from the root of the repository."""
