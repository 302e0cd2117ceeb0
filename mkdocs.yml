site_name: daskresample
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
exclude_docs: |
  *.py
  __pycache__/
markdown_extensions: [tables, pymdownx.superfences, pymdownx.highlight]
hooks: [docs/help_check.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: false
            heading_level: 3
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
nav:
  - Which method when: index.md
  - scripts.md
  - Methods:
      - cross-validation.md
      - metrics.md
      - bootstrap.md
      - bootstrap-models.md
      - choosing.md
      - explaining.md
      - formulas.md
      - shortcuts.md
      - cost.md
      - plots.md
      - methods.md
      - textbook.md
  - Worked examples:
      - clinical-model.md
      - survival.md
      - tuning-a-booster.md
      - spectra.md
  - Running:
      - engine.md
      - clusters.md
      - larger-than-memory.md
      - checkpoints.md
      - saving.md
      - command-line.md
      - migrating.md
  - Evidence:
      - benchmarks.md
      - validity.md
  - Reference:
      - api.md
      - interval-formulas.md
      - architecture.md
