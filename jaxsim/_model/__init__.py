"""From a description to `Model` and `State`: derived quantities, structure and pairs."""
