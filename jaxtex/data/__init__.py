"""Image and label files, texture sets and mosaics."""
