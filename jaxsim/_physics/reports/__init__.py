"""What is measured. None of it feeds back into the motion."""
