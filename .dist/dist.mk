# Installing and packaging. docs/install.md is the manual for these.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
VERSION := $(shell sed -n 's/^.define SELFPROF_VERSION "\(.*\)"/\1/p' include/selfprof.h)

# The command finds the library by this way, so an installed tree can be moved.
BINDIR_TO_LIBDIR := $(shell realpath -m --relative-to='$(BINDIR)' '$(LIBDIR)')
BASE_FLAGS += -DBINDIR_TO_LIBDIR='"$(BINDIR_TO_LIBDIR)"'
$(BUILD)/src/cli/launch.o: $(BUILD)/libdir-$(subst /,_,$(BINDIR_TO_LIBDIR))
$(BUILD)/libdir-%:
	@mkdir -p $(@D) && rm -f $(BUILD)/libdir-* && touch $@

INSTALLED := $(BINDIR)/selfprof $(INCLUDEDIR)/selfprof.h $(MANDIR)/man1/selfprof.1 $(MANDIR)/man3/selfprof.3 \
    $(addprefix $(LIBDIR)/,libselfprof.so $(SONAME) libselfprof-engine.so pkgconfig/selfprof.pc)
# So that LD_PRELOAD=libselfprof.so works without a path.
LDCONFIG = $(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || PATH=$$PATH:/sbin ldconfig)

.PHONY: install uninstall dist deb
install: all
	install -D $(BUILD)/selfprof $(DESTDIR)$(BINDIR)/selfprof
	install -D -m 644 $(BUILD)/libselfprof.so $(DESTDIR)$(LIBDIR)/$(SONAME)
	ln -sf $(SONAME) $(DESTDIR)$(LIBDIR)/libselfprof.so
	install -m 644 $(BUILD)/libselfprof-engine.so $(DESTDIR)$(LIBDIR)
	install -D -m 644 -t $(DESTDIR)$(INCLUDEDIR) include/selfprof.h
	install -D -m 644 -t $(DESTDIR)$(MANDIR)/man1 docs/selfprof.1
	install -D -m 644 -t $(DESTDIR)$(MANDIR)/man3 docs/selfprof.3
	sed 's|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|; s|@VERSION@|$(VERSION)|' .dist/selfprof.pc.in | \
	    install -D -m 644 /dev/stdin $(DESTDIR)$(LIBDIR)/pkgconfig/selfprof.pc
	$(LDCONFIG)

uninstall:
	rm -f $(addprefix $(DESTDIR),$(INSTALLED))
	$(LDCONFIG)

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=selfprof-$(VERSION)/ -o $(BUILD)/selfprof-$(VERSION).tar.gz HEAD

DEB := $(abspath $(BUILD))/deb/debian/selfprof

deb:
	@$(PACKAGES) install build deb
	rm -rf $(DEB)
	$(MAKE) -s $(PARALLEL) install BUILD=$(BUILD)/deb/build DESTDIR=$(DEB) PREFIX=/usr \
	    LIBDIR=/usr/lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH)
	gzip -9n $(DEB)/usr/share/man/man*/*
	install -D -m 644 LICENSE $(DEB)/usr/share/doc/selfprof/copyright
	install -m 644 README.md docs/*.md $(DEB)/usr/share/doc/selfprof
	install -D -m 644 .dist/control $(DEB)/../control
	echo 'selfprof ($(VERSION)) unstable; urgency=low' > $(DEB)/../changelog
	printf '\n  * See changelog.md.\n\n -- %s  %s\n' "$$(sed -n 's/^Maintainer: //p' .dist/control)" "$$(date -R)" >> $(DEB)/../changelog
	echo 'activate-noawait ldconfig' | install -D -m 644 /dev/stdin $(DEB)/DEBIAN/triggers
	cd $(DEB)/../.. && dpkg-shlibdeps $(DEB)/usr/bin/selfprof $(DEB)/usr/lib/*/*.so && dpkg-gencontrol -P$(DEB)
	dpkg-deb --root-owner-group --build $(DEB) $(BUILD)
