"""The impulses of rows that have bounds."""
