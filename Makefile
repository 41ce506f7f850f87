BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
PEERS := frame35 prm87 encoder training gmm nkululeko
CASES := $(PEERS) robustness formats startup interfaces workers scale tibetan intervals segments \
	pitch ratings labels accuracy best live

.PHONY: venv setup run test lint pytest bench general ui

setup: .venv/.installed

# PYTHON=... names the interpreter. The default is that of .python-version, or else one that uv supplies.
venv:
	@sh scripts/venv.sh $(PYTHON)

.venv/.installed: pyproject.toml constraints.txt | venv
	$(INSTALL) -e '.[dev,dask,encoders]'
	touch $@

.venv/.bench: .venv/.installed
	$(INSTALL) -e '.[bench]'
	touch $@

run: setup
	VIRTUAL_ENV= $(BIN)/dvc repro

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Side by side, as mypy leaves a core idle for minutes.
test:
	@$(MAKE) --no-print-directory -j 2 lint pytest

# The tests start hundreds of processes, which must not each compile the package again.
pytest: setup
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

# CASE=peers runs those whose ratio is against another program.
bench: .venv/.bench
	@set -e; for case in $(or $(patsubst peers,$(PEERS),$(CASE)),$(CASES)); do $(BIN)/python -m benchmarks.$$case $(ARGS); done

# DATA names the folder of the other development corpora, which give the card its scores.
general: setup
	$(BIN)/python -m scripts.general $(if $(DATA),--data '$(DATA)')

ui: setup
	@test -f mlflow/mlflow.db || { echo "No runs are logged yet. Run 'make run' first." >&2; exit 1; }
	MLFLOW_DISABLE_TELEMETRY=true $(BIN)/mlflow ui --backend-store-uri sqlite:///mlflow/mlflow.db
