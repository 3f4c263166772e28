# The benchmarks. docs/performance.md has their method.

BENCH := $(BUILD)/bench
BENCH_PROGRAMS := $(addprefix $(BENCH)/,workload shared_ptr stamp.so unwind inlined inlined_large soak plugin.so)

$(BENCH)/stamp.so: bench/stamp.c
$(BENCH)/plugin.so: tests/fixtures/plugin.c
$(BENCH)/stamp.so $(BENCH)/plugin.so:
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) -shared -fPIC $< -o $@

$(BENCH)/unwind.o: BASE_FLAGS += -Itests
$(BENCH)/unwind: $(BENCH)/unwind.o $(BUILD)/tests/support/capture.o $(CORE)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(CAPTURE_LIBS) -o $@

$(BENCH)/inlined.o: bench/inlined.cc
	@mkdir -p $(@D)
	$(CXX) $(PROGRAM_FLAGS) -g -c $< -o $@

$(BENCH)/inlined: $(BENCH)/inlined.o
	$(CXX) $< -o $@

# The same code, with a hundred times the debug information.
$(BENCH)/inlined_large: $(BENCH)/inlined.o
	$(CXX) -Wl,--allow-multiple-definition $(foreach copy,$(shell seq 100),$<) -o $@

.PHONY: bench benchmarks soak
benchmarks: all $(BENCH_PROGRAMS)

bench:
	@$(PACKAGES) install build bench
	@$(MAKE) --no-print-directory -s $(PARALLEL) benchmarks
	@BUILD=$(BUILD) /usr/bin/python3 -B bench/bench.py $(B)

SOAK_MINUTES ?= 30

soak: benchmarks
	SELFPROF_FREQ=10k SELFPROF_OUTPUT=$(BENCH)/soak.folded SELFPROF_VERBOSE=1 LD_PRELOAD=$(BUILD)/libselfprof.so \
	    $(BENCH)/soak $(SOAK_MINUTES) $(BENCH)/plugin.so
