PYTHON ?= python3
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
export PATH := $(BIN):$(PATH)

# A change to any of these needs a new install, which also builds the JupyterLab extension.
INSTALL_INPUTS := pyproject.toml $(shell find frontend jupyter-config -name node_modules -prune -o -type f \
	\( -path 'frontend/src/*' -o -path 'frontend/style/*' -o -name package.json -o -name 'jupyter_*.json' \) -print)

PYTEST := "$(BIN)/pytest" -n 4 --dist loadgroup --no-loadscope-reorder

.PHONY: demo test test-all lint docs api bench soak

demo: $(VENV)/.demo  ## Open JupyterLab on the tutorial
	env -u MAKELEVEL -u MAKEFLAGS "$(BIN)/jupyter" lab notebooks/01-getting-started.ipynb $(if $(filter 0,$(shell id -u)),--allow-root) $(LAB_ARGS)

test: $(VENV)/.test frontend/node_modules/.package-lock.json  ## Run the everyday tests
	$(PYTEST) -m "not slow" $(PYTEST_ARGS)

test-all: $(VENV)/.test frontend/node_modules/.package-lock.json  ## Run every test, the slow trials too
	$(PYTEST) $(PYTEST_ARGS)

lint: $(VENV)/.test frontend/node_modules/.package-lock.json  ## Check style, types and imports
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"
	cd frontend && npm run lint

docs: $(VENV)/.test  ## Build the manual into site/
	"$(BIN)/mkdocs" build

api: $(VENV)/.test  ## Make the API reference from the routes
	"$(BIN)/python" docs/make_openapi.py > docs/openapi.json

bench: $(VENV)/.test  ## Measure speed and memory beside the stock terminal and `!`
	"$(BIN)/python" -m benchmarks $(BENCH_ARGS)
	$(if $(BENCH_ARGS),,"$(BIN)/python" -m benchmarks.browser)

soak: $(VENV)/.test  ## Run 2,000 mixed sessions while hosts are killed
	"$(BIN)/python" -m benchmarks.soak $(SOAK_ARGS)

frontend/node_modules/.package-lock.json: frontend/package-lock.json
	if command -v npm >/dev/null; then cd frontend && npm ci; fi

$(VENV)/bin/python:
	$(PYTHON) -m venv --upgrade-deps $(VENV)

$(VENV)/.demo: $(INSTALL_INPUTS) | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --editable '.[demo]'
	touch $@

$(VENV)/.test: $(INSTALL_INPUTS) | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --editable '.[test,lint]'
	if command -v npm >/dev/null; then npm install --silent --global --prefix $(VENV) configurable-http-proxy@5; fi
	touch $@ $(VENV)/.demo
