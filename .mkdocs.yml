site_name: sklearn-coresets
theme:
  font: false
  features: [content.code.copy, toc.integrate]
extra_css: [wide.css]
nav:
  - Getting started: index.md
  - which-coreset.md
  - time-to-accuracy.md
  - tuning.md
  - Guides:
      - raw-tables.md
      - imbalanced-classes.md
      - labeling.md
  - command-line.md
  - pipelines.md
  - guarantees.md
  - greedy.md
  - large-coresets.md
  - large-data.md
  - saving.md
  - evoarch.md
  - benchmarks.md
  - api.md
  - contributing.md
  - changelog.md
markdown_extensions: [tables, pymdownx.superfences, pymdownx.highlight]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            # Shared parts of the docstrings are filled in at import.
            force_inspection: true
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            filters: ["!^_", "!^set_.*_request$"]
            heading_level: 3
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
