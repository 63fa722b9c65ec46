site_name: mmlseq
site_description: Find the classes in sequential data by Minimum Message Length
use_directory_urls: false  # so that the built site can be opened from a folder
strict: true
validation:
  anchors: warn
  omitted_files: warn
hooks: [docs/hooks.py]
watch: [README.md, CHANGELOG.md, mmlseq]

theme:
  name: readthedocs
  highlightjs: false  # Pygments colours the code, so the site needs no other server
  navigation_depth: 2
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
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warnings: false}
            filters: ["!^_", "!^state$"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

not_in_nav: mmlseq/data/README.md
nav:
  - Home: README.md
  - docs/tutorial.md
  - Guides:
      - docs/time-series.md
      - docs/tracks.md
      - docs/proteins.md
      - docs/simulations.md
      - docs/web-logs.md
      - docs/regimes.md
  - Going further:
      - docs/classes.md
      - docs/covariates.md
      - docs/model.md
      - docs/prior-knowledge.md
      - docs/plots.md
      - docs/chains.md
      - docs/associations.md
      - docs/ranker.md
      - docs/dask.md
      - docs/coming-from.md
  - Method:
      - docs/method.md
      - docs/families.md
      - docs/experiments.md
      - docs/performance.md
  - Reference:
      - docs/command-line.md
      - docs/files.md
      - docs/structures.md
      - docs/api.md
      - docs/architecture.md
      - CHANGELOG.md
