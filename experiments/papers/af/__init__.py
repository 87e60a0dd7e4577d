"""Waller, Nixon and Carter (2012): Accumulative Filtering (AF)."""
