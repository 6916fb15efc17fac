"""Times foldwise and the fastest packaged peer on the same tables, folds, grids and cores."""
