"""How bodies move, and the forces that need no solving."""
