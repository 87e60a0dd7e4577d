"""af-plus, the default method: the added evidence of several small experts, under a Potts model."""
