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
extra_css: [site.css]
plugins:
  - search
markdown_extensions:
  - toc: {permalink: true}
nav:
  - Start:
      - index.md
      - Coming from other tools: coming-from.md
      - glossary.md
  - Guides:
      - guides/long-job.md
      - guides/sweep.md
      - guides/gpus.md
      - guides/python-jobs.md
      - guides/search.md
      - guides/dev-stack.md
      - guides/data.md
      - guides/lesson.md
      - guides/cluster.md
      - guides/agent.md
  - Running:
      - commands.md
      - runs.md
      - results.md
      - code.md
      - reuse.md
      - shells.md
      - pipes.md
      - unattended.md
  - Projects:
      - actions.md
      - task-runners.md
      - services.md
      - watches.md
  - Jobs:
      - queues.md
      - sweeps.md
      - metrics.md
      - python-jobs.md
      - remote.md
      - slurm.md
  - Interfaces:
      - jupyterlab.md
      - python.md
      - mcp.md
      - http-api.md
      - http-routes.md
      - http-objects.md
      - websocket.md
  - Administration:
      - troubleshooting.md
      - configuration.md
      - jupyterhub.md
      - compatibility.md
      - performance.md
  - Internals:
      - architecture.md
      - storage.md
