# Written by `pipelinectl export make` from tasks.yaml. Edit that file, not this one.
# Arguments are variables of the same name: make TASK name=VALUE
PIPELINE ?= pipeline

.PHONY: help
help: | $(PIPELINE_BUILD)
	@$(PIPELINE) help

.PHONY: scrape
scrape: override export PIPELINE_ARG_source := $(value source)
scrape: | $(PIPELINE_BUILD)
	@$(PIPELINE) scrape -- $${PIPELINE_ARG_source:+"$$PIPELINE_ARG_source"}

.PHONY: scrape-elements
scrape-elements: | $(PIPELINE_BUILD)
	@$(PIPELINE) scrape -- elements

.PHONY: scrape-masses
scrape-masses: | $(PIPELINE_BUILD)
	@$(PIPELINE) scrape -- masses

.PHONY: consolidate
consolidate: | $(PIPELINE_BUILD)
	@$(PIPELINE) consolidate

.PHONY: verify
verify: | $(PIPELINE_BUILD)
	@$(PIPELINE) verify

.PHONY: health
health: | $(PIPELINE_BUILD)
	@$(PIPELINE) health

unexport $(strip source)
