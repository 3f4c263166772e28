# The benchmarks. docs/performance.md has their method.

BENCH := $(BUILD)/bench
BENCH_PROGRAMS := $(addprefix $(BENCH)/,workload shared_ptr stamp.so unwind inlined inlined_large)

$(BENCH)/stamp.so: bench/stamp.c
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

.PHONY: bench benchmarks
benchmarks: all $(BENCH_PROGRAMS)

bench:
	@$(PACKAGES) install build bench
	@$(MAKE) --no-print-directory -s $(PARALLEL) benchmarks
	@BUILD=$(BUILD) /usr/bin/python3 -B bench/bench.py $(B)
