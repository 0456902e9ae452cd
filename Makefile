# make: run the workflow, as in `make ARGS="--config scale=smoke"`. make test: run every check.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: all test test-floors test-gpu test-slurm lint format docs peers
all: .venv/installed
	@$(BIN)/latentbench run $(ARGS)

test: lint
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

# On a machine with a card: writes results/gpu.json.
test-gpu: .venv/installed
	$(BIN)/python tests/gpu/confirm.py

# The tests again, with the oldest version of each dependency that pyproject.toml allows. torch keeps
# its pin, since older builds come with several GB of CUDA's libraries.
test-floors: .floors/installed
	.floors/bin/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

.floors/installed: pyproject.toml
	$(PYTHON) -m venv --clear .floors
	sed -nE '/^dependencies/,/^]/s/^ *"([a-z0-9-]+)[^>]*>=([0-9.]+).*/\1==\2/p' $< \
		| grep -v ^torch > .floors/floors.txt
	grep ^torch== envs/requirements.txt >> .floors/floors.txt
	.floors/bin/pip install --quiet --constraint .floors/floors.txt hatchling --editable ".[dev]"
	touch $@

# As root, with Debian's SLURM (docs/cluster.md). The plugin stays out of .venv, as it slows
# Snakemake's start wherever SLURM's clients have no cluster.
test-slurm: .venv/installed .slurm-plugin
	PYTHONPATH="$(CURDIR)/.slurm-plugin" tests/slurm/cluster.sh $(BIN)/python -m pytest -m slurm tests/slurm

.slurm-plugin: | .venv/installed
	$(BIN)/pip install --quiet --no-deps --target $@ \
		snakemake-executor-plugin-slurm==2.8.0 snakemake-executor-plugin-slurm-jobstep==0.6.1

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

format: .venv/installed
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/snakefmt Snakefile rules
	$(BIN)/latentbench schema > config.schema.json
	$(BIN)/python docs/build.py

docs: .venv/installed
	$(BIN)/mkdocs build --quiet

# Optional: the other libraries that the speed comparisons run.
peers: .venv/installed
	$(BIN)/pip install --quiet --no-deps --requirement envs/peers.txt

.venv/installed: envs/requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement envs/requirements.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
