PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test lint docs benchmarks pins

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/blendednet convert blendednet-demo
	rm -rf runs/make-demo
	$(BIN)/python -m baselines.run filmnet --data blendednet-demo --out runs/make-demo --max-minutes 1.5 >/dev/null
	$(BIN)/blendednet score runs/make-demo/submission --data blendednet-demo

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/mkdocs build --strict

benchmarks: $(INSTALLED)
	$(BIN)/python -m benchmarks.speed runs/benchmarks
	$(BIN)/python -m benchmarks.scale runs/benchmarks
	$(BIN)/python -m benchmarks.filmnet

# After changing a dependency: install it into .venv, then run this.
pins:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
