"""The playground: a local page on which sliders change a scene, and it runs again."""
