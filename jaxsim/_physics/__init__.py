"""The engine: pure JAX functions of one scene. It knows only `Model` and `State`."""
