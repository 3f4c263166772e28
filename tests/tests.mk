# The tests. Programs in tests/programs are built here; those in tests/fixtures by the tests.

TEST_OBJECTS := $(call objects,$(wildcard tests/support/*.c tests/unit/*.c tests/e2e/*.c))
TEST_PROGRAMS := $(addprefix $(BUILD)/,$(basename $(wildcard tests/programs/*.c tests/programs/*.cc)))
CAPTURE_LIBS := -lunwind-ptrace $(ENGINE_LIBS) -lunwind

$(TEST_OBJECTS): BASE_FLAGS += -Itests

$(BUILD)/tests/run: $(TEST_OBJECTS) $(CORE)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -lcunit $(CAPTURE_LIBS) -o $@

.PHONY: test tests
tests: all $(BUILD)/tests/run $(TEST_PROGRAMS)

test:
	@$(PACKAGES) install build demo test
	@$(MAKE) --no-print-directory -s $(PARALLEL) tests
	$(BUILD)/tests/run $(T)
