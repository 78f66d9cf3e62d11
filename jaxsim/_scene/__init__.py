"""One scene, as users call it."""
