# `make docs` builds the manual into site/. Paths start at the repository's root: see docs/build.py.
site_name: latentbench
strict: true
use_directory_urls: false  # so that the site also opens from disk
theme: {name: readthedocs, highlightjs: false, navigation_depth: 2}
hooks: [docs/build.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            preload_modules: [workflow_lib]
            show_root_heading: true
            show_source: false
            show_bases: false
            merge_init_into_class: true
            docstring_style: null
not_in_nav: results/reference/
nav:
  - README.md
  - Tutorials:
      - docs/tutorials/reproduce.md
      - docs/tutorials/own-data.md
      - docs/tutorials/augmentation.md
  - How to:
      - docs/install.md
      - docs/settings.md
      - docs/studies.md
      - docs/files.md
      - docs/own-data.md
      - docs/augmentation.md
      - docs/mri.md
      - docs/scans.md
      - docs/geometry.md
      - docs/land.md
      - docs/metric-paper.md
      - docs/training.md
      - docs/family.md
      - docs/rhvae.md
      - docs/linear.md
      - docs/own-methods.md
      - docs/cluster.md
      - docs/architecture.md
  - Results:
      - docs/reference/claims.md
      - docs/results/geodesics.md
      - docs/results/metric-paper.md
      - docs/results/land.md
      - docs/results/linear.md
      - docs/results/family.md
      - docs/results/rhvae.md
      - docs/results/training.md
      - docs/results/augmentation.md
      - docs/results/mri.md
      - docs/results/scans.md
      - docs/results/own-data.md
      - docs/results/speed.md
  - Reference:
      - docs/outputs.md
      - docs/reference/api.md
      - docs/reference/settings.md
      - docs/reference/glossary.md
      - docs/data.md
      - docs/departures.md
      - CHANGELOG.md
