# The tests in virtual machines, and the build for aarch64. docs/platforms.md says what they show.

# name: Debian release, architecture, kernel flavour, emulated CPU
GUEST_arm := bookworm arm64 cloud-arm64 cortex-a72
GUEST_x86 := bookworm amd64 cloud-amd64 Nehalem
GUEST_arm-next := trixie arm64 arm64-16k max,pauth-impdef=on,sve=off
GUESTS ?= arm x86 arm-next

VM := $(BUILD)/vm
LIBRARY_PACKAGES = $(filter %-dev,$(shell $(PACKAGES) name build)) libcunit1-dev
GUEST_PACKAGES = ?essential $(shell $(PACKAGES) name build demo test) busybox-static linux-perf make mawk mount procps
TRIPLE_arm64 := aarch64-linux-gnu
TRIPLE_amd64 := x86_64-linux-gnu

# $(call unpack,RELEASE,ARCHITECTURE,PACKAGES): unpacks them into $@, and runs none of their scripts.
unpack = rm -rf $@ $@.new && mkdir -p $(@D) && \
    mmdebstrap --quiet --mode=chrootless --variant=extract --architectures=$(2) $(patsubst %,--include='%',$(3)) $(1) $@.new && \
    mv $@.new $@

# $(call build_for,ARCHITECTURE,ROOT,FOLDER): the product and its tests, against the libraries in ROOT.
build_for = $(MAKE) --no-print-directory -s $(PARALLEL) tests BUILD=$(3) \
    CC=$(TRIPLE_$(1))-gcc CXX=$(TRIPLE_$(1))-g++ PACKAGES=true ENGINE_RPATH=/usr/lib/$(TRIPLE_$(1)):/lib/$(TRIPLE_$(1)) \
    CPPFLAGS='$(addprefix -isystem $(2)/usr/include,/$(TRIPLE_$(1)) /)' \
    LDFLAGS='--sysroot=$(2) $(foreach lib,lib usr/lib,-B$(2)/$(lib)/$(TRIPLE_$(1)) -Wl,-rpath-link,$(2)/$(lib)/$(TRIPLE_$(1)))'

$(VM)/cross/root:
	$(call unpack,bookworm,arm64,$(LIBRARY_PACKAGES))

.PHONY: cross test-vm
cross:
	@$(PACKAGES) install build cross
	@$(MAKE) --no-print-directory -s $(VM)/cross/root
	@$(call build_for,arm64,$(abspath $(VM))/cross/root,$(VM)/cross/build)

.PRECIOUS: $(VM)/%/root $(VM)/%/disk.img $(VM)/%/initrd
$(VM)/%/root:
	$(call unpack,$(word 1,$(GUEST_$*)),$(word 2,$(GUEST_$*)),$(GUEST_PACKAGES) linux-image-$(word 3,$(GUEST_$*)))

$(VM)/%/disk.img: | $(VM)/%/root
	/sbin/mke2fs -q -t ext4 -d $| $@ 4G > /dev/null

# Busybox, and the modules that the disk needs.
$(VM)/%/initrd: tests/vm/init | $(VM)/%/root
	install -m 755 $< $|/init
	cd $| && { printf '%s\n' init bin bin/busybox lib; find lib/modules -regextype egrep \
	    -type d -o -regex '.*/(virtio[a-z_]*|ext4|jbd2|mbcache|crc16|crc32c_generic)\.ko.*'; } | cpio --quiet -oLH newc > ../initrd

BOOT = sh tests/vm/boot $(VM)/$* $(word 2,$(GUEST_$*)) $(word 4,$(GUEST_$*))

guest/%: $(VM)/%/disk.img $(VM)/%/initrd
	@$(call build_for,$(word 2,$(GUEST_$*)),$(abspath $(VM))/$*/root,$(VM)/$*/build)
	@$(BOOT) 1 $(T)
	@$(if $(T),,$(BOOT) 8 over_all_cpus page_faults_are lingers)

test-vm:
	@$(PACKAGES) install build cross vm
	@$(MAKE) --no-print-directory -s -k $(addprefix guest/,$(GUESTS))
