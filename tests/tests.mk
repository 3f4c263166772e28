# The tests. Programs in tests/programs are built here; those in tests/fixtures by the tests.

TEST_OBJECTS := $(call objects,$(wildcard tests/support/*.c tests/unit/*.c tests/e2e/*.c))
TEST_PROGRAMS := $(addprefix $(BUILD)/,$(basename $(wildcard tests/programs/*.c tests/programs/*.cc)))
# The tests know these programs' stacks, so the user's flags do not apply.
PROGRAM_FLAGS := -O2 -g0 -D_GNU_SOURCE -Iinclude -Itests $(WARNINGS) -pthread -MMD -MP -Wl,-z,now

$(TEST_OBJECTS): BASE_FLAGS += -Itests

$(BUILD)/tests/run: $(TEST_OBJECTS) $(CORE)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -lcunit -lunwind-ptrace $(ENGINE_LIBS) -lunwind -o $@

$(BUILD)/tests/programs/%: tests/programs/%.c
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) $< -o $@

$(BUILD)/tests/programs/%: tests/programs/%.cc
	@mkdir -p $(@D)
	$(CXX) $(PROGRAM_FLAGS) $< -o $@

.PHONY: test tests
tests: all $(BUILD)/tests/run $(TEST_PROGRAMS)

test:
	@$(PACKAGES) install build demo test
	@$(MAKE) --no-print-directory -s $(PARALLEL) tests
	$(BUILD)/tests/run $(T)
