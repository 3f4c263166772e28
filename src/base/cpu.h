// base/cpu.h: picks the header for this CPU family.
#pragma once

#if defined(__x86_64__)
#include "base/cpu_x86_64.h"
#else
#error "selfprof supports only x86-64"
#endif
