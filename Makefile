PYTHON ?= python3
# One more than the cores, since scenarios spend some of their time waiting.
JOBS ?= $(shell expr $$(nproc) + 1)
BIN := .venv/bin
# Nothing here may meet a real key or endpoint.
CLEAN := env -u PYTHONDONTWRITEBYTECODE $(shell env | sed -nE 's/^((ANTHROPIC|OPENAI|AWS|AZURE|GOOGLE|GH|SENTRY)_[A-Za-z0-9_]*)=.*/-u \1/p')
# Files go out by name. By number of tests, as is the default, the slowest would start last.
PYTEST := $(CLEAN) $(BIN)/pytest -q -n $(JOBS) --dist loadfile --no-loadscope-reorder
LOCK := uv pip compile -q --native-tls --universal --python-version 3.11 --generate-hashes --no-header --no-annotate

.PHONY: install demo test test-full test-heavy test-firecracker test-slow test-real-models test-deploy heavy-packages \
	lint docs chaos bench fuzz lock

install: .venv/installed
	@scripts/need-packages git bwrap=bubblewrap setpriv=util-linux

.venv/installed: pyproject.toml requirements/dev.txt
	@scripts/need-packages python3
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Fixbox needs Python 3.11 or later; try make PYTHON=python3.11")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/need-packages python3-venv
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -qq --no-compile --require-hashes -r requirements/dev.txt
	@# pip would compile on one core. Like pip, this passes over a file that does not compile.
	@$(BIN)/python -m compileall -qq -j0 .venv/lib || true
	$(BIN)/pip install -qq --no-deps --no-build-isolation --editable .
	@touch $@

demo: install
	@$(CLEAN) $(BIN)/fixbox demo

test: install
	$(PYTEST) -m 'not full and not firecracker and not slow'

# The emulated host keeps one core busy for minutes, so the other heavy tests run beside it.
test-full: install heavy-packages
	@$(MAKE) --no-print-directory -j2 --output-sync=target test-heavy test-firecracker

heavy-packages:
	@scripts/need-packages npm cargo go=golang-go git-lfs redis-server postgresql chromium runsc podman runc \
		mmdebstrap mkfs.erofs=erofs-utils lz4 zstd systemd-analyze=systemd buildah docker-compose promtool=prometheus

test-heavy: install heavy-packages
	SKIP_IS_FAILURE=1 $(PYTEST) -m 'full and not firecracker and not slow'

test-firecracker: install
	SKIP_IS_FAILURE=1 $(CLEAN) tests/firecracker/run

test-slow: install heavy-packages
	SKIP_IS_FAILURE=1 $(PYTEST) -m slow

# Needs micromamba. Fetches Ollama, llama.cpp and a small model into .venv/real-models, or $REAL_MODELS.
test-real-models: install
	$(CLEAN) $(BIN)/pytest -qs tests/real_models/stories.py

# Builds the images and starts them under Podman; installs, upgrades and rolls back. Run it as root; not in CI.
test-deploy: install
	@scripts/need-packages podman runc mmdebstrap netavark aardvark-dns iptables ip=iproute2 docker-compose
	SKIP_IS_FAILURE=1 $(CLEAN) $(BIN)/pytest -q tests/deploy/started/*_stories.py tests/cli/test_installing.py

docs: .venv/installed
	$(BIN)/python scripts/write_reference.py

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: install
	@scripts/need-packages redis-server postgresql
	$(CLEAN) $(BIN)/python -m tests.chaos

bench: install
	$(CLEAN) $(BIN)/python -m tests.benchmarks

# Such as: make fuzz TARGETS='jira locks' FUZZ_SECONDS=60
FUZZ_SECONDS ?= 600
fuzz: .venv/installed
	$(BIN)/pip install -qq --require-hashes -r requirements/fuzz.txt
	$(CLEAN) $(BIN)/python -m tests.fuzz --seconds $(FUZZ_SECONDS) $(TARGETS)

# Needs uv. The files hold versions and hashes, and no registry's address. The next two take dev.txt's versions.
lock:
	$(LOCK) pyproject.toml --group dev -o requirements/dev.txt
	$(LOCK) pyproject.toml -c requirements/dev.txt -o requirements/runtime.txt
	$(LOCK) --group build -c requirements/dev.txt -o requirements/build.txt
	$(LOCK) --group fuzz -o requirements/fuzz.txt
