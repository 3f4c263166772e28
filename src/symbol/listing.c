#include "symbol/listing.h"

#include "base/clock.h"
#include "base/lines.h"
#include "base/pace.h"
#include "base/text.h"

#include <fcntl.h>
#include <sys/stat.h>

#define MAX_TEXT_BYTES (1024 * MIB)
// The last symbol before a gap must not claim the unlisted code behind it.
#define LARGEST_KERNEL_FUNCTION_BYTES (64 * KIB)

static void add(struct listing *listing, uint64_t start, uint64_t size, const char *name,
                size_t length)
{
    if (!length || size > UINT32_MAX || listing->text.count + length >= MAX_TEXT_BYTES)
        return;
    ARRAY_RESERVE(listing->text, listing->text.count + length + 1);
    ARRAY_PUSH(listing->symbols,
               (struct listed_symbol){start, (uint32_t)size, (uint32_t)listing->text.count});
    *(char *)mempcpy(listing->text.items + listing->text.count, name, length) = '\0';
    listing->text.count += length + 1;
}

// "address type name\t[module]". The addresses are 0 for a user who may not see them.
static void read_kernel_line(void *listing, char *line, UNUSED size_t length)
{
    pace(2);
    uint64_t start = strtoull(line, &line, 16);
    if (!start || strnlen(line, 4) < 4 || !strchr("tTwW", line[1]))
        return;
    const char *name = line + 3;
    bool is_padding = strncmp(name, "__pfx_", strlen("__pfx_")) == 0;
    if (!is_padding)
        add(listing, start, 0, name, strcspn(name, "\t "));
}

void listing_read_kernel(struct listing *listing, const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || lines_read(fd, &listing->read_to, read_kernel_line, listing) < 0)
        return;
    ARRAY_SORT(listing->symbols, sorted_compare);
    const struct listed_symbol *end = listing->symbols.items + listing->symbols.count;
    ARRAY_EACH (symbol, listing->symbols) {
        uint64_t gap = symbol + 1 < end ? symbol[1].start - symbol->start : UINT64_MAX;
        symbol->size = (uint32_t)MIN(gap, LARGEST_KERNEL_FUNCTION_BYTES);
    }
}

uint64_t listing_kernel_start(const char *symbol)
{
    // Some kernels list their per-CPU variables first.
    AUTO_FCLOSE FILE *symbols = fopen("/proc/kallsyms", "re");
    AUTO_FREE char *ending = must_format(" %s\n", symbol);
    char line[512];
    for (int i = 0; symbols && i < 4000 && fgets(line, sizeof(line), symbols); i++) {
        if (text_ends_with(line, ending))
            return strtoull(line, NULL, 16);
    }
    return 0;
}

static bool read_hex(char **text, uint64_t *out)
{
    char *start = *text;
    *out = strtoull(start, text, 16);
    return *text > start && (**text == ' ' || **text == '\t');
}

// "start size name", in hexadecimal with or without 0x.
static void read_jit_line(void *context, char *line, UNUSED size_t length)
{
    uint64_t start;
    uint64_t size;
    if (!read_hex(&line, &start) || !read_hex(&line, &size))
        return;
    const char *name = line;
    size_t name_length = text_trim(&name, strlen(name));
    add(context, start, size, name, name_length);
}

void listing_read_jit(struct listing *listing, const char *path, int64_t not_before_ns)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        (status.st_uid != geteuid() && status.st_uid != 0) ||
        timespec_ns(status.st_mtim) < not_before_ns)
        return;

    // The JVM writes its map anew each time, where others append.
    char before = '\n';
    if (listing->read_to && (pread(fd, &before, 1, listing->read_to - 1) != 1 || before != '\n'))
        listing_clear(listing);
    lines_read(fd, &listing->read_to, read_jit_line, listing);
}

void listing_match(const struct listing *listing, struct lookups lookups)
{
    struct lookup *end = lookups.items + lookups.count;
    ARRAY_EACH (symbol, listing->symbols) {
        for (struct lookup *lookup = lookups.items + ARRAY_RANK(lookups, symbol->start);
             lookup < end && lookup->address - symbol->start < symbol->size; lookup++)
            lookup->symbol =
                (struct symbol){listing->text.items + symbol->name, symbol->start, true};
    }
}

const char *listing_find(const struct listing *listing, uint64_t address)
{
    size_t rank = ARRAY_RANK(listing->symbols, address + 1);
    const struct listed_symbol *symbol = rank ? &listing->symbols.items[rank - 1] : NULL;
    return symbol && address - symbol->start < symbol->size ? listing->text.items + symbol->name
                                                            : NULL;
}

void listing_clear(struct listing *listing)
{
    ARRAY_FREE(listing->symbols);
    ARRAY_FREE(listing->text);
    listing->read_to = 0;
}
