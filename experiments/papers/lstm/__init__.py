"""Byeon and Breuel (2014): texture segmentation with 2D LSTM networks."""
