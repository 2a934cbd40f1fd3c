site_name: epochal
theme:
  name: readthedocs
  highlightjs: false
extra_css: [manual.css]
validation:
  anchors: warn
hooks: [docs/hooks.py]
exclude_docs: "*.py\n__pycache__/"
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            docstring_section_style: list
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
nav:
  - Use:
      - index.md
      - result.md
      - sweeps.md
      - designs.md
      - family.md
      - studies.md
      - until.md
      - report.md
      - store.md
      - recipes.md
      - plots.md
      - examples.md
      - models.md
      - export.md
      - clusters.md
      - regeneration.md
  - Science:
      - analyses.md
      - intervals.md
      - theory.md
      - refined.md
      - rare-losses.md
      - variable-length.md
      - papers.md
  - Look up:
      - api.md
      - glossary.md
  - Inside:
      - benchmarks.md
      - architecture.md
      - kernel.md
      - format.md
