"""The methods that Byeon and Breuel (2014) compare their 2D LSTM with."""
