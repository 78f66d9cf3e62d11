"""Vectors and rotations, convex hulls and keyed curves."""
