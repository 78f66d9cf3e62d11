"""Errors, files, versions and checks of arguments."""
