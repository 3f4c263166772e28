#include "base/lines.h"
#include "base/text.h"
#include "output/folded.h"

#include <errno.h>

struct reader {
    struct calltree *tree;
    struct names *names;
    // The previous line's frames. Lines come in sorted runs, so most of them repeat.
    ARRAY(node_id) path;
    uint64_t total;
    size_t lines;
    size_t bad_lines;
    struct error flaw; // the first
};

// How many bytes of `stack` are frames that the previous line had too. Cuts the path to those.
static size_t reuse_path(struct reader *reader, const char *stack, size_t length)
{
    size_t used = 0;
    size_t level = 0;
    for (; level < reader->path.count; level++) {
        node_id node = reader->path.items[level];
        struct name name = names_get(reader->names, calltree_node(reader->tree, node)->key);
        if (used + name.length >= length || stack[used + name.length] != ';' ||
            memcmp(stack + used, name.text, name.length) != 0)
            break;
        used += name.length + 1;
    }
    reader->path.count = level;
    return used;
}

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

// "12", "12.5" or, as some tools print them, "1.25e+06".
static bool read_count(const char *text, uint64_t *whole, uint64_t *billionths)
{
    char *end;
    errno = 0;
    *whole = strtoull(text, &end, 10);
    *billionths = 0;
    if (!*end || !(is_digit(*text) || *text == '.') || strpbrk(text, "xX"))
        return is_digit(*text) && !*end && !errno;
    long double count = strtold(text, &end);
    if (*end || !(count < (long double)UINT64_MAX))
        return false;
    *whole = (uint64_t)count;
    *billionths = (uint64_t)((count - (long double)*whole) * 1e9L + 0.5L);
    return true;
}

static node_id add_stack(struct reader *reader, char *stack, size_t length)
{
    stack[length] = ';';
    char *frame = stack + reuse_path(reader, stack, length);
    node_id node = reader->path.count ? reader->path.items[reader->path.count - 1] : 0;
    for (char *stop; frame <= stack + length; frame = stop + 1) {
        stop = rawmemchr(frame, ';');
        node = calltree_child(reader->tree, node,
                              names_add_frame(reader->names, frame, (size_t)(stop - frame)));
        ARRAY_PUSH(reader->path, node);
    }
    return node;
}

static void read_line(void *context, char *line, size_t length)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    struct reader *reader = context;
    size_t mark_bytes = strncmp(line, byte_order_mark, 3) == 0 ? 3 : 0;
    const char *start = line + mark_bytes;
    length = text_trim(&start, length - mark_bytes);
    line += start - line;
    line[length] = '\0';
    reader->lines++;

    size_t count_at = length;
    while (count_at && line[count_at - 1] != ' ' && line[count_at - 1] != '\t')
        count_at--;
    uint64_t whole;
    uint64_t billionths;
    if (!count_at || !read_count(line + count_at, &whole, &billionths) ||
        whole > UINT64_MAX - reader->total) {
        if (length && !reader->bad_lines++)
            error_set(&reader->flaw, 0, "line %zu is not \"frame;frame count\": %.80s",
                      reader->lines, line);
        return;
    }
    node_id node = add_stack(reader, line, text_trim(&start, count_at));
    calltree_node(reader->tree, node)->count += whole;
    reader->total += whole;
    if (billionths)
        calltree_add_billionths(reader->tree, node, billionths);
}

int folded_read(int fd, struct calltree *tree, struct names *names)
{
    struct reader reader = {.tree = tree, .names = names};
    int rc = lines_read(fd, &(off_t){0}, read_line, &reader);
    ARRAY_FREE(reader.path);
    return rc;
}

int folded_import(int fd, const char *start, size_t start_bytes, struct calltree *tree,
                  struct names *names, struct error *err)
{
    struct reader reader = {.tree = tree, .names = names};
    int rc = lines_read_stream(fd, start, start_bytes, read_line, &reader);
    ARRAY_FREE(reader.path);
    if (rc < 0)
        return error_set(err, rc, "line %zu cannot be read: %s", reader.lines + 1,
                         strerrordesc_np(-rc));
    if (reader.bad_lines > 1)
        return error_set(err, -EBADMSG, "%s (and %zu more lines)", reader.flaw.text,
                         reader.bad_lines - 1);
    return reader.bad_lines ? error_set(err, -EBADMSG, "%s", reader.flaw.text) : 0;
}
