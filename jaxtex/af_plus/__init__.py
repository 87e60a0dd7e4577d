"""af-plus: Accumulative Filtering with more code maps, learned tables and Potts regularisation."""
