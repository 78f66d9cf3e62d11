site_name: jaxsim
site_description: A batched, differentiable rigid-body simulator in Python and JAX
use_directory_urls: false  # So that the site also opens from a folder.
hooks: [docs/site_hooks.py]
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md, jaxsim]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # Or every page would fetch it from another server.

extra_css: [docs/site.css]

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            filters: ["!^_", "^__(call|getitem)__$"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
            docstring_section_style: list
            docstring_options: {returns_multiple_items: false}

# Paths are the repository's own: see the hooks.
nav:
  - Begin:
      - jaxsim: README.md
      - docs/start.md
      - docs/concepts.md
      - docs/mujoco.md
      - notebooks/README.md
  - Guides:
      - docs/sweeps.md
      - docs/fitting.md
      - docs/gradients.md
      - docs/robots.md
      - docs/control.md
      - docs/learning.md
      - docs/scenarios.md
      - docs/viewing.md
      - docs/playground.md
      - docs/gpu.md
      - docs/scaling.md
  - Formats:
      - docs/mjcf.md
      - docs/urdf.md
      - docs/rig.md
      - docs/planar.md
      - docs/world.md
      - docs/meshes.md
      - docs/data.md
      - docs/limits.md
  - How it works:
      - docs/physics.md
      - docs/architecture.md
      - docs/performance.md
      - docs/checks.md
      - docs/measured.md
  - Reference:
      - docs/reference.md
      - docs/commands.md
      - CHANGELOG.md
      - CONTRIBUTING.md
