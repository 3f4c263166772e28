# The tests. Programs in tests/programs are built here; those in tests/fixtures by the tests.

TEST_OBJECTS := $(call objects,$(wildcard tests/support/*.c tests/unit/*.c tests/fuzz/targets.c tests/e2e/*.c))
TEST_PROGRAMS := $(addprefix $(BUILD)/,$(basename $(wildcard tests/programs/*.c tests/programs/*.cc)))
CAPTURE_LIBS := -lunwind-ptrace $(COMMAND_LIBS) -lunwind

$(BUILD)/tests/%.o: BASE_FLAGS += -Itests

$(BUILD)/tests/run: $(TEST_OBJECTS) $(CORE)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -lcunit $(CAPTURE_LIBS) -o $@

.PHONY: test tests
tests: all $(BUILD)/tests/run $(TEST_PROGRAMS)

test:
	@$(PACKAGES) install build demo test
	@$(MAKE) --no-print-directory -s $(PARALLEL) tests
	$(BUILD)/tests/run $(T)

# The unit tests under ASan and UBSan, and those with threads under TSan.
SANITIZED = $(MAKE) --no-print-directory -s $(PARALLEL) BUILD=$(BUILD)/$(1) CFLAGS='-O1 -g -fno-sanitize-recover=all -fsanitize=$(2)' \
    $(addprefix $(BUILD)/$(1)/,tests/run tests/programs/basics selfprof)

.PHONY: test-sanitized
test-sanitized:
	@$(PACKAGES) install build test
	@$(call SANITIZED,asan,address -fsanitize=undefined)
	$(BUILD)/asan/tests/run tests/unit/
	@$(call SANITIZED,tsan,thread)
	setarch -R $(BUILD)/tsan/tests/run sharing_test

# Runs libFuzzer on each parser, under ASan and UBSan. Corpora stay in build/fuzz.
FUZZ_SECONDS ?= 60
FUZZ_FLAGS := -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all

$(BUILD)/tests/fuzzer: $(call objects,tests/fuzz/entry.c tests/fuzz/targets.c) $(CORE)
	$(CC) $(CFLAGS) -fsanitize=fuzzer $^ $(COMMAND_LIBS) -o $@

.PHONY: fuzz
fuzz:
	@$(PACKAGES) install build test fuzz
	@$(MAKE) --no-print-directory -s $(PARALLEL) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='$(FUZZ_FLAGS)' $(BUILD)/fuzz/tests/fuzzer
	@mkdir -p $(addprefix $(BUILD)/fuzz/corpus/,file record event stacks)
	@echo '{cs/period=5,name=x/,mem:0x10/4:w}:u,msr/tsc/,LLC-load-misses:pp,uprobe:/bin/sh:f' > $(BUILD)/fuzz/corpus/event/seed
	@! [ -d ../shared/perf-data ] || cp -n ../shared/perf-data/*data* $(BUILD)/fuzz/corpus/file
	for target in file record event stacks; do FUZZ_TARGET=$$target $(BUILD)/fuzz/tests/fuzzer -max_len=32768 -timeout=10 \
	    -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$(BUILD)/fuzz/ -verbosity=0 -print_final_stats=1 $(BUILD)/fuzz/corpus/$$target || exit; done
