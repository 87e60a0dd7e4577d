"""Accumulative Filtering (Waller, Nixon and Carter, 2012) and its successor, af-plus."""
