// engine/namespace.h: what the engine replaces for the libraries in its own linker namespace.
// Only the engine's shared object links this.
#pragma once

// Notes the thread-local segments of those libraries. Call once, before any helper thread starts.
void namespace_find_tls(void);
