// engine/summary.h: tells the user what the profile is worth, and what would make it better.
#pragma once
#include "engine/sampler.h"

// Replaces the link's summary and adds to its warnings. `path` is the first output.
void summary_compose(struct link *link, const struct sampler *sampler, const char *path);
