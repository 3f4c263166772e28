#include "base/guard.h"

#include "base/sys.h"

#include <setjmp.h>
#include <stdlib.h>

static jmp_buf *innermost;

bool guard_run(void (*work)(void *context), void *context)
{
    jmp_buf here;
    jmp_buf *outer = innermost;
    innermost = &here;
    if (_setjmp(here)) {
        innermost = outer;
        // A jump out of a handler leaves its signal blocked.
        sys_sigmask(SIG_UNBLOCK, SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS));
        return false;
    }
    work(context);
    innermost = outer;
    return true;
}

void guard_abandon(void)
{
    if (!innermost)
        abort();
    _longjmp(*innermost, 1);
}
