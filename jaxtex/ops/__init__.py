"""Pure array functions. All work under `jit` and `vmap`."""
