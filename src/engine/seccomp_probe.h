// engine/seccomp_probe.h: finds out whether perf_event_open is safe to try. Helper thread only.
#pragma once
#include <stdbool.h>

// Docker's filter makes the call fail, but one from systemd's SystemCallFilter= kills the process.
// So under any filter, a child that the host cannot see tries it first.
bool seccomp_probe_kills_perf(void);
