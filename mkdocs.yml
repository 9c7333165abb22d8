site_name: Superpixel CRF
site_description: Paint a few strokes in napari, and get outlined, counted and measured objects.
use_directory_urls: false  # so that site/index.html also works from disk

nav:
  - Getting started: index.md
  - Guides:
      - find-objects.md
      - pretrained.md
      - proofread.md
      - measure.md
      - many-images.md
      - pet-ct.md
      - pet-ct-dock.md
      - lesions.md
      - dicom.md
      - tissue.md
      - tissue-slides.md
      - texture.md
  - Reference:
      - formats.md
      - cli.md
      - api.md
  - Background:
      - method.md
      - accuracy.md
      - architecture.md

exclude_docs: |
  *.py
  __pycache__/

# With --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # no request to a font server
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

# Only what a git host shows too.
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 4

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 4
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
