#include "hook.h"

#include <dlfcn.h>

// The linker marks both ends of the section.
extern struct hook first_hook[] __asm__("__start_hooks") __attribute__((visibility("hidden")));
extern struct hook end_of_hooks[] __asm__("__stop_hooks") __attribute__((visibility("hidden")));

void hooks_resolve(void)
{
    for (struct hook *hook = first_hook; hook < end_of_hooks; hook++)
        hook->next = dlsym(RTLD_NEXT, hook->name);
}
