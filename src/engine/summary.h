// engine/summary.h: tells the user what the profile is worth, and what would make it better.
#pragma once
#include "engine/sampler.h"

// Adds to the link's summary and warnings.
void summary_compose(struct link *link, const struct sampler *sampler);
