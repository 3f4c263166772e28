// engine/namespace.h: what the engine replaces for the libraries in its own linker namespace.
// Only the engine's shared object links this.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Notes where those libraries and their thread-local segments are. Call once, before any helper
// thread starts.
void namespace_survey(void);

// Whether an address is in one of them.
bool namespace_has(uint64_t address);
