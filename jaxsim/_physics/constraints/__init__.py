"""What restrains the bodies, as rows."""
