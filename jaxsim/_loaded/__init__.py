"""What stands behind `Scene` and `Run`: all that views, sweeps, fits and commands know of them."""
