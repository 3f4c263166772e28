# make         builds the library and the command into build/
# make demo    installs what is missing, profiles an example and draws its flame graph
# make test    installs what is missing and runs the tests; T=word picks some by name
# make test-sanitized, test-vm, cross: the tests under sanitizers or in emulated guests; the aarch64 build
# make bench   measures selfprof beside its peers; B=word picks some figures by name
# make install, uninstall, dist, deb: see docs/install.md
# make soak    runs for half an hour and prints the memory in use
# make fuzz    runs libFuzzer on the parsers
# make lint    checks the format and runs clang-tidy; `make format` fixes the format

BUILD ?= build
CFLAGS ?= -O2 -g
SONAME := libselfprof.so.0
CPU := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))

WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror)
BASE_FLAGS := -std=gnu11 -D_GNU_SOURCE -Iinclude -Isrc
COMPILE = $(CC) $(BASE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LIBRARY_FLAGS := -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections
SHARED = $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,defs,-z,now,--gc-sections,--exclude-libs,ALL
ENGINE_LIBS := -lunwind-$(CPU) -ldw -lelf -liberty -llzma -lz
COMMAND_LIBS := $(ENGINE_LIBS) -lzstd -lm
# DT_RPATH comes before LD_LIBRARY_PATH, which is the host's and may hold other builds of these.
ENGINE_RPATH := $(abspath $(dir $(shell $(CC) -print-file-name=libdw.so)))

PACKAGES = CC='$(CC)' sh .ci/packages
PARALLEL = $(if $(findstring -j,$(MAKEFLAGS)),,-j$(shell nproc))

objects = $(patsubst %.c,$(BUILD)/%.o,$(1))
OTHER_CPUS := $(foreach cpu,$(filter-out $(CPU),x86_64 aarch64),%_$(cpu).c)
ENGINE_ONLY := src/engine/entry.c src/engine/namespace.c
CORE_OBJECTS := $(call objects,$(filter-out $(ENGINE_ONLY) $(OTHER_CPUS) src/cli/%,$(wildcard src/*/*.c)))
CORE := $(BUILD)/core.a
LIBRARIES := $(BUILD)/libselfprof.so $(BUILD)/libselfprof-engine.so

.PHONY: all clean demo lint format
.DELETE_ON_ERROR:
all: $(LIBRARIES) $(BUILD)/selfprof

$(BUILD)/%.o: %.c | $(BUILD)/packages-checked
	@mkdir -p $(@D)
	$(COMPILE) $(LIBRARY_FLAGS) -c $< -o $@

$(BUILD)/src/output/html.o: $(wildcard src/output/page/*)

$(CORE): $(CORE_OBJECTS)
	@rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/libselfprof.so: $(call objects,$(wildcard preload/*.c)) $(CORE)
	$(SHARED) -Wl,-soname,$(SONAME),-z,initfirst,-z,nodelete,--version-script=preload/exports.map $^ -o $@
	ln -sf libselfprof.so $(BUILD)/$(SONAME)

$(BUILD)/libselfprof-engine.so: $(call objects,$(ENGINE_ONLY)) $(CORE)
	$(SHARED) -Wl,--disable-new-dtags,-rpath,$(ENGINE_RPATH) $^ $(ENGINE_LIBS) -o $@

$(BUILD)/selfprof: $(call objects,$(wildcard src/cli/*.c)) $(CORE)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--gc-sections $^ $(COMMAND_LIBS) -o $@

# Programs to be profiled. Their stacks must be known, so the user's flags do not apply.
PROGRAM_FLAGS := -O2 -D_GNU_SOURCE -Iinclude -Isrc -Itests $(WARNINGS) -pthread -MMD -MP

$(BUILD)/%: %.c
	@mkdir -p $(@D)
	$(CC) $(PROGRAM_FLAGS) $< -Wl,-z,now -o $@

$(BUILD)/%: %.cc
	@mkdir -p $(@D)
	$(CXX) $(PROGRAM_FLAGS) $< -Wl,-z,now -o $@

$(BUILD)/packages-checked:
	@$(PACKAGES) check build
	@mkdir -p $(@D) && touch $@

FLAMEGRAPH ?= /usr/share/perl5/Devel/NYTProf/flamegraph.pl
$(BUILD)/docs/example: PROGRAM_FLAGS += -g

demo:
	@$(PACKAGES) install build demo
	@$(MAKE) --no-print-directory -s $(PARALLEL) all $(BUILD)/docs/example
	$(BUILD)/selfprof run -o $(BUILD)/demo.folded,$(BUILD)/demo.html -- $(BUILD)/docs/example
	perl $(FLAMEGRAPH) $(BUILD)/demo.folded > $(BUILD)/demo.svg
	@echo "Open $(BUILD)/demo.html or $(BUILD)/demo.svg in a browser."

SOURCES = $(wildcard $(foreach folder,include preload src/* tests/* bench docs,$(folder)/*.[ch] $(folder)/*.cc))
TIDY = $(addprefix tidy/,$(filter-out %.h,$(SOURCES)))

lint:
	@$(PACKAGES) install build test cross lint
	clang-format --dry-run --Werror $(SOURCES)
	@$(MAKE) --no-print-directory -s -k $(PARALLEL) $(TIDY)
	shellcheck .ci/run .ci/packages tests/vm/boot tests/vm/guest tests/vm/init
	tsc --allowJs --checkJs --strict --noEmit --target es2022 --lib es2022,dom,dom.iterable src/output/page/*.js
	mypy --strict --cache-dir=$(BUILD)/mypy bench

tidy/%.c:
	clang-tidy --quiet $*.c -- $(BASE_FLAGS) -Itests 2>&1 | { ! grep -v 'warnings\? generated'; }

tidy/%_aarch64.c: BASE_FLAGS += --target=aarch64-linux-gnu -idirafter /usr/include

tidy/%.cc:
	clang-tidy --quiet $*.cc -- -std=c++17 -Itests 2>&1 | { ! grep -v 'warnings\? generated'; }

format:
	clang-format -i $(SOURCES)

clean:
	rm -rf $(BUILD)

include tests/tests.mk tests/vm/vm.mk bench/bench.mk .dist/dist.mk

-include $(wildcard $(BUILD)/*/*.d $(BUILD)/src/*/*.d $(BUILD)/tests/*/*.d)
