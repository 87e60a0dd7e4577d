"""Named groups of features. They depend on pixels and a stored range, and never on labels."""
