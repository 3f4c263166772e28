# make         builds the library into build/
# make demo    installs what is missing, profiles an example and draws its flame graph
# make test    installs what is missing and runs the tests; T=word picks some by name
# make bench   measures selfprof beside its peers; B=word picks some figures by name
# make lint    checks the format and runs clang-tidy; `make format` fixes the format

BUILD ?= build
CFLAGS ?= -O2 -g
CPU := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))

WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror)
BASE_FLAGS := -std=gnu11 -D_GNU_SOURCE -Iinclude -Isrc
COMPILE = $(CC) $(BASE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LIBRARY_FLAGS := -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections
SHARED = $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,defs,-z,now,--gc-sections,--exclude-libs,ALL
ENGINE_LIBS := -lunwind-$(CPU) -ldw -lelf -liberty -llzma -lz
# DT_RPATH comes before LD_LIBRARY_PATH, which is the host's and may hold other builds of these.
ENGINE_RPATH := $(abspath $(dir $(shell $(CC) -print-file-name=libdw.so)))

PACKAGES = CC='$(CC)' sh .ci/packages
PARALLEL = $(if $(findstring -j,$(MAKEFLAGS)),,-j$(shell nproc))

objects = $(patsubst %.c,$(BUILD)/%.o,$(1))
ENGINE_ONLY := src/engine/entry.c src/engine/namespace.c
CORE_OBJECTS := $(call objects,$(filter-out $(ENGINE_ONLY),$(wildcard src/*/*.c)))
CORE := $(BUILD)/core.a
LIBRARIES := $(BUILD)/libselfprof.so $(BUILD)/libselfprof-engine.so

.PHONY: all clean demo lint format
.DELETE_ON_ERROR:
all: $(LIBRARIES)

$(BUILD)/%.o: %.c | $(BUILD)/packages-checked
	@mkdir -p $(@D)
	$(COMPILE) $(LIBRARY_FLAGS) -c $< -o $@

$(CORE): $(CORE_OBJECTS)
	@rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/libselfprof.so: $(call objects,$(wildcard preload/*.c)) $(CORE)
	$(SHARED) -Wl,-z,initfirst,-z,nodelete,--version-script=preload/exports.map $^ -o $@

$(BUILD)/libselfprof-engine.so: $(call objects,$(ENGINE_ONLY)) $(CORE)
	$(SHARED) -Wl,--disable-new-dtags,-rpath,$(ENGINE_RPATH) $^ $(ENGINE_LIBS) -o $@

$(BUILD)/packages-checked:
	@$(PACKAGES) check build
	@mkdir -p $(@D) && touch $@

clean:
	rm -rf $(BUILD)

include tests/tests.mk

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
