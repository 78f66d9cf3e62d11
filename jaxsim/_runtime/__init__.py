"""The engine as pure functions, with what they take and what they give."""
