"""The same jobs done with other libraries, to compare results and speed with."""
