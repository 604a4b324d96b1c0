site_name: f3nb
# A broken link or anchor, or a page that the navigation lacks, fails the build.
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
# The site opens from a disk too, and loads nothing from the network.
use_directory_urls: false
exclude_docs: |
  *.dot
  *.py
  __pycache__/
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
extra:
  generator: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: null
            extensions: [docs/docstrings.py]
            filters: ["!^_"]
            line_length: 88
            members_order: source
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Overview: index.md
  - Tutorial:
      - tutorial/first-features.md
      - tutorial/notebooks.md
  - How-to:
      - how-to/recipes.md
      - how-to/late-outcomes.md
      - how-to/teams.md
      - how-to/git.md
      - how-to/serve.md
      - how-to/production.md
      - how-to/monitor.md
      - how-to/erase.md
      - how-to/backfill.md
      - how-to/stores.md
      - how-to/add-an-operator.md
  - Reference:
      - reference/language.md
      - reference/derived.md
      - reference/lists.md
      - reference/reading.md
      - reference/types.md
      - reference/notebook.md
      - reference/families.md
      - reference/catalog.md
      - reference/search.md
      - reference/magics.md
      - reference/runtime.md
      - reference/releases.md
      - reference/samples.md
      - reference/models.md
      - reference/server.md
      - reference/state.md
      - reference/log.md
      - reference/kafka.md
      - reference/audit.md
      - reference/commands.md
      - Python API:
          - Example objects: reference/api/index.md
          - reference/api/sources.md
          - reference/api/expressions.md
          - reference/api/running.md
          - reference/api/search.md
          - reference/api/registry.md
          - reference/api/audit.md
          - reference/api/workspace.md
      - reference/format.md
      - reference/performance.md
      - reference/limits.md
  - Concepts:
      - concepts/architecture.md
      - concepts/dask.md
      - concepts/claims.md
      - concepts/glossary.md
