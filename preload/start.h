// preload/start.h: the constructor. It reads the options, joins or begins a run, and loads the
// engine.
#pragma once

#include "process/labels.h"

// A word just above the main thread's stack that nothing else uses.
extern label_word *start_main_stack_word;

// Does all that now, in a program that is linked to the library and was not asked to be profiled.
void start_if_dormant(void);
