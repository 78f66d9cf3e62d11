"""Seeing scenes and runs.

`compose` turns a scene's description and a `Film` of its motion into one `Drawing`. Matplotlib
(`painting`) and the browser (`assets/`) only paint that, so they know no shape, rope or joint.
"""
