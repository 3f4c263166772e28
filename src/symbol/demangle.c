#include "symbol/demangle.h"

#include "base/alloc.h"
#include "base/guard.h"

#include <ctype.h>
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

// The demangler's own limit refuses names over 1,024 bytes, which templates often pass. It uses
// the stack in proportion to the name, and this much fits the helper thread's.
#define MAX_MANGLED_BYTES (4 * KIB)
// Back references let a short name expand without bound.
#define MAX_DEMANGLED_BYTES (64 * KIB)

struct job {
    const char *mangled;
    ARRAY(char) text;
    bool done;
};

static void append(const char *piece, size_t length, void *context)
{
    struct job *job = context;
    if (job->text.count + length > MAX_DEMANGLED_BYTES)
        guard_abandon();
    ARRAY_RESERVE(job->text, job->text.count + length + 1);
    *(char *)mempcpy(job->text.items + job->text.count, piece, length) = '\0';
    job->text.count += length;
}

static void run(void *context)
{
    // Rust's older mangling is also valid C++, so Rust goes first.
    struct job *job = context;
    job->done = rust_demangle_callback(job->mangled, DMGL_NO_OPTS, append, job);
    if (job->done)
        return;
    job->text.count = 0;
    job->done =
        cplus_demangle_v3_callback(job->mangled, DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, append, job);
}

// A dot is also how Go writes main.cold, but only a compiler's copies are local or numbered.
static void cut_copy_marks(char *name, bool is_local)
{
    static const char *const marks[] = {"cold",       "constprop", "isra", "llvm",
                                        "localalias", "lto_priv",  "part", "__uniq"};
    for (char *dot = name; (dot = strchr(dot + 1, '.'));) {
        size_t length = strcspn(dot + 1, ".");
        const char *after = dot + 1 + length;
        if (!is_local && !(after[0] && isdigit((unsigned char)after[1])))
            continue;
        for (size_t i = 0; i < COUNT_OF(marks); i++) {
            if (strlen(marks[i]) == length && strncmp(dot + 1, marks[i], length) == 0) {
                *dot = '\0';
                return;
            }
        }
    }
}

char *demangle(const char *symbol, bool is_local)
{
    char *name = must_format("%s", symbol);
    if (!name[0])
        return name;
    *strchrnul(name + 1, '@') = '\0';
    cut_copy_marks(name, is_local);

    struct job job = {.mangled = name};
    if (name[0] == '_' && strlen(name) <= MAX_MANGLED_BYTES && guard_run(run, &job) && job.done &&
        job.text.count) {
        free(name);
        return job.text.items;
    }
    ARRAY_FREE(job.text);
    return name;
}
