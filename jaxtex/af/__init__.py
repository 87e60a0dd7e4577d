"""Accumulative Filtering (Waller, Nixon and Carter, 2012)."""
