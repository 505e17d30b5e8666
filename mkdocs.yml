site_name: jupyter-sessions
strict: true
hooks: [docs/generate.py]
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
extra_css: [tables.css]
plugins:
  - search
  - swagger-ui-tag: {supportedSubmitMethods: [], validatorUrl: none}
markdown_extensions:
  - toc: {permalink: true}
nav:
  - index.md
  - Guides:
      - guides/long-job.md
      - guides/sweep.md
      - guides/python-jobs.md
      - guides/dev-stack.md
      - guides/data.md
      - guides/lesson.md
      - guides/cluster.md
      - guides/agent.md
      - Coming from other tools: coming-from.md
  - Reference:
      - commands.md
      - runs.md
      - code.md
      - python.md
      - actions.md
      - jupyterlab.md
      - remote.md
      - configuration.md
      - jupyterhub.md
      - http-api.md
      - websocket.md
      - compatibility.md
      - performance.md
      - architecture.md
  - troubleshooting.md
