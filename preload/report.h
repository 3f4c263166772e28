// preload/report.h: prints the link's messages on the host's stderr. Async-signal-safe.
#pragma once

// Notes which file stderr is. Nothing is ever written to another that takes its number.
void report_init(void);

// Prints and clears them.
void report_warnings(void);
void report_stall(void);
void report_counts(void);
// With the counts. Only in the run's first process, and unless asked otherwise only to a terminal.
void report_summary(void);
