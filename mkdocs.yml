# The manual as a site: `zensical serve` to read it, and `zensical build` to check its links.
site_name: cbr
site_description: Which past cases are most like this one, why, and what worked?
strict: true # A link to a missing page or heading fails the build.

theme:
  font: false # The site loads nothing from other hosts.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences:
      relaxed_headers: true # The word after a block's language is for tests/test_docs.py.
  - toc: { permalink: true, toc_depth: 4 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., backends, models]
          options:
            docstring_section_style: list
            filters:
              - "!^_"
              # What only the engine uses of a Schema, a Feature and SearchSettings.
              - "!^((reuse|ranking|rule)_settings|rule_options|(role_)?readers|rewards|separators)$"
              - "!^(paths|holders|of|names|texts?)$"
            heading_level: 2
            members_order: [__all__, source]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Start:
      - index.md
      - tutorial.md
      - glossary.md
  - Guides:
      - guides/game-bot.md
      - guides/valuation.md
      - guides/ticket-desk.md
      - guides/decision-service.md
  - Describe your cases:
      - files.md
      - schemas.md
      - measures.md
      - structure.md
      - text.md
  - Ask:
      - scoring.md
      - advice.md
      - advice-methods.md
      - rules.md
      - plans.md
  - Learn and check:
      - experience.md
      - playing.md
      - deciding.md
      - learning.md
      - upkeep.md
  - Interfaces:
      - python.md
      - commands.md
      - service.md
      - workbench.md
      - integrations.md
  - Deploy:
      - storage.md
      - cluster.md
      - shipping.md
      - clients.md
      - platforms.md
  - Look up:
      - reference.md
      - performance.md
      - formats.md
      - architecture.md
