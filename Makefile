# LLAMA_PREFIX=/path/to/prefix builds against your own llama.cpp.
STARTER := HuggingFaceTB/SmolLM2-360M-Instruct:Q8_0
EMBEDDER := sentence-transformers/all-MiniLM-L6-v2
QUESTION ?= What is the capital of France?
PYTHON := .deps/venv/bin/python
SUITE := $(PYTHON) -m pytest -n auto --maxprocesses 4 --dist loadfile
JOBS := $(shell nproc)
export LLAMA_PREFIX
export PATH := $(CURDIR)/.deps/nodejs/bin:$(PATH)

define build
	@scripts/setup build
	@cmake -S . -B $(1) -G Ninja --log-level=WARNING -DLLAMA_PREFIX="$(LLAMA_PREFIX)" \
		-DTACET_WERROR=$(if $(CI),ON,OFF) $(2) >/dev/null
	@cmake --build $(1) -j $(JOBS) --target $(3)
endef

.PHONY: all run test test-sanitized test-browser test-residue test-reference bench lint clean

all:
	$(call build,build,,all)

run: all
	@build/bin/tacet model pull $(STARTER)
	@build/bin/tacet model pull $(EMBEDDER)
	@echo '> $(QUESTION)'
	@echo '$(QUESTION)' | build/bin/tacet run

test:
	@scripts/setup test
	$(call build,build,,all checks)
	$(SUITE)

test-sanitized:
	@scripts/setup test
	$(call build,build/sanitized,-DTACET_SANITIZE=ON,all checks)
	TACET_BUILD=build/sanitized $(SUITE)

test-browser test-residue test-reference: test-%:
	@scripts/setup test $*
	$(call build,build,,all checks)
	$(PYTHON) -m pytest -m $*

bench:
	@scripts/setup test browser bench
	$(call build,build,,all checks)
	$(PYTHON) -m bench $(ONLY)

lint:
	@scripts/setup test lint
	$(call build,build,,all)
	scripts/lint

clean:
	rm -rf build
