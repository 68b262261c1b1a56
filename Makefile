# LLAMA_PREFIX=/path/to/prefix builds against your own llama.cpp.
STARTER := HuggingFaceTB/SmolLM2-360M-Instruct:Q8_0
EMBEDDER := sentence-transformers/all-MiniLM-L6-v2
QUESTION ?= What is the capital of France?
PYTHON := .deps/venv/bin/python
SUITE := $(PYTHON) -m pytest -n auto --maxprocesses 4 --dist loadfile
PREFIX ?= /usr/local
JOBS := $(shell nproc)
installed = $(shell realpath -ms -- "$(patsubst ~/%,$(HOME)/%,$(PREFIX))")
export LLAMA_PREFIX
export PATH := $(CURDIR)/.deps/nodejs/bin:$(PATH)

define build
	@scripts/setup build
	@cmake -S . -B $(1) -G Ninja --log-level=WARNING -DLLAMA_PREFIX="$(LLAMA_PREFIX)" \
		-DTACET_WERROR=$(if $(CI),ON,OFF) $(2) >/dev/null
	@cmake --build $(1) -j $(JOBS) --target $(3)
endef

.PHONY: all run test test-sanitized test-browser test-residue test-reference bench lint clean
.PHONY: coverage fuzz install uninstall package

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
	$(call build,build/sanitized,-DTACET_SANITIZE=ON -DTACET_COVERAGE=ON,all checks)
	@scripts/coverage clear
	TACET_BUILD=build/sanitized $(SUITE)

coverage: test-sanitized
	@scripts/setup coverage
	scripts/coverage report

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

fuzz:
	@scripts/setup test fuzz
	$(call build,build/fuzz,-DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ \
		-DTACET_SANITIZE=ON -DTACET_FUZZ=ON,fuzzers)
	scripts/fuzz $(ONLY)

# Under sudo it builds nothing, which would leave root's files in the user's checkout.
install:
	@if [ ! -e build/bin/tacet ] || [ -O build ]; then $(MAKE) --no-print-directory all; fi
	@umask 022 && DESTDIR="$(DESTDIR)" cmake --install build --strip --prefix "$(installed)"
	@rm -f build/install_manifest.txt

uninstall:
	cd "$(DESTDIR)$(installed)" && rm -rf lib/tacet share/doc/tacet && rm -f bin/tacet \
		share/man/man1/tacet.1.gz share/systemd/user/tacet.service share/zsh/*/_tacet \
		share/bash-completion/completions/tacet share/fish/vendor_completions.d/tacet.fish

package: all
	@scripts/setup package
	@umask 022 && cd build && cpack

clean:
	rm -rf build
