"""Scene files, each read into one `Description`."""
