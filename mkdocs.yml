# `mkdocs serve` shows the manual as a site. `mkdocs build` writes it to target/site, and fails on a broken link.
site_name: Outweigh
site_dir: target/site
strict: true
use_directory_urls: false
hooks: [docs/site/hooks.py]
watch: [README.md]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: black}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: black}

markdown_extensions:
  - toc: {permalink: true}
  - pymdownx.superfences
  - pymdownx.highlight:
      extend_pygments_lang: [{name: rhai, lang: rust}]

# The pages outside the manual are reached by links alone.
not_in_nav: |
  /*/**
  !/docs/*.md
  /LICENSE.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
