site_name: Outvote
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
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
            show_source: false
            docstring_options: {warn_missing_types: false}
nav:
  - index.md
  - gallery.md
  - Fitting:
      - fitting.md
      - models.md
      - cameras.md
      - trust.md
      - selection.md
      - segmentation.md
      - batches.md
  - Methods:
      - choosing-a-method.md
      - methods.md
      - errors-in-variables.md
      - planning.md
  - Images:
      - matching.md
      - hough.md
      - motion.md
      - stereo.md
      - panoramas.md
      - reconstruction.md
  - Files and commands:
      - command-line.md
      - files.md
      - plots.md
  - Moving here:
      - opencv.md
      - other-libraries.md
  - Reference:
      - figures.md
      - writing-a-model.md
      - architecture.md
      - api.md
      - papers.md
