"""A long job in chunks: on devices, on Dask, and in a checkpoint folder."""
