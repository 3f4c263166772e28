// profile/paths.h: the keys of a profile's pending tree. Private to this folder.
#pragma once
#include "profile/collector.h"

// A key is a site, or with this bit a name.
#define NAME_KEY (UINT32_C(1) << 31)

// Frees what was read for a module.
void collector_release_module(struct module *module);
