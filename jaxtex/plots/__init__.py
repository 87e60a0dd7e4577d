"""Colours for classes, and figures of images and labels."""
