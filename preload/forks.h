// preload/forks.h: gives the child of a fork a helper thread and a profile of its own.
#pragma once

void forks_init(void);
