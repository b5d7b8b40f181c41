site_name: Outvote
theme: readthedocs
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions: [tables, pymdownx.superfences, {toc: {permalink: true}}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            force_inspection: true  # names load lazily, so reading the source does not find them
            show_source: false
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            filters: ["!^_", "!^family$"]
nav:
  - index.md
  - installing.md
  - gallery.md
  - Fitting:
      - fitting.md
      - models.md
      - cameras.md
      - trust.md
      - selection.md
      - segmentation.md
      - registration.md
      - batches.md
  - Methods:
      - choosing-a-method.md
      - methods.md
      - errors-in-variables.md
      - planning.md
  - Images:
      - matching.md
      - hough.md
      - implicit-shape-model.md
      - motion.md
      - stereo.md
      - panoramas.md
      - reconstruction.md
      - surface.md
  - Files and commands:
      - command-line.md
      - files.md
      - plots.md
  - Moving here:
      - opencv.md
      - migrating.md
  - Reference:
      - figures.md
      - benchmarks.md
      - writing-a-model.md
      - architecture.md
      - api.md
      - papers.md
