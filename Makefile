.DEFAULT_GOAL := help

PIPELINE := $(or $(CARGO_TARGET_DIR),target)/release/pipeline
PIPELINE_BUILD := build

include tasks.mk

.PHONY: build
build:
	@cargo build --release --locked

# The whole job, in order even under `make -j`.
.PHONY: etl
etl: build
	@$(PIPELINE) scrape elements
	@$(PIPELINE) scrape masses
	@$(PIPELINE) consolidate
