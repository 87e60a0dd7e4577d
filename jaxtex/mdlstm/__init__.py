"""The 2D LSTM of Byeon and Breuel (2014): cells, the sweep, the network and its training."""
