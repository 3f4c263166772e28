#include "base/lines.h"
#include "base/pace.h"
#include "base/text.h"
#include "output/folded.h"

#include <errno.h>

struct step {
    node_id node;
    uint32_t end; // of its text in the line, with the semicolon
};

struct reader {
    struct calltree *tree;
    struct names *names;
    // The previous line's frames. Lines come in sorted runs, so most of them repeat.
    ARRAY(struct step) path;
    ARRAY(char) previous;
    uint64_t total;
    size_t lines;
    size_t bad_lines;
    struct error flaw; // the first
};

// How many bytes of `stack` are frames that the previous line had too. Cuts the path to those.
static size_t reuse_path(struct reader *reader, const char *stack, size_t length)
{
    size_t low = 0;
    size_t used = 0;
    while (low < reader->path.count) {
        size_t middle = (low + reader->path.count) / 2;
        size_t end = reader->path.items[middle].end;
        if (end <= length && memcmp(stack + used, reader->previous.items + used, end - used) == 0) {
            low = middle + 1;
            used = end;
        } else {
            reader->path.count = middle;
        }
    }
    ARRAY_RESERVE(reader->previous, length + 1);
    memcpy(reader->previous.items + used, stack + used, length + 1 - used);
    return used;
}

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

bool folded_read_count(const char *text, uint64_t *whole, uint64_t *billionths)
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
    node_id node = reader->path.count ? reader->path.items[reader->path.count - 1].node : 0;
    for (char *stop; frame <= stack + length; frame = stop + 1) {
        stop = rawmemchr(frame, ';');
        node = calltree_child(reader->tree, node,
                              names_add_frame(reader->names, frame, (size_t)(stop - frame)));
        ARRAY_PUSH(reader->path, (struct step){node, (uint32_t)(stop + 1 - stack)});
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
    pace(1 + length / 32);

    size_t count_at = length;
    while (count_at && line[count_at - 1] != ' ' && line[count_at - 1] != '\t')
        count_at--;
    uint64_t whole;
    uint64_t billionths;
    if (!count_at || !folded_read_count(line + count_at, &whole, &billionths) ||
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

// A carriage return alone ends a line too.
static void read_lines(void *reader, char *text, size_t length)
{
    char *end = text + length;
    for (char *stop; (stop = memchr(text, '\r', (size_t)(end - text))); text = stop + 1)
        read_line(reader, text, (size_t)(stop - text));
    read_line(reader, text, (size_t)(end - text));
}

int folded_read(struct input_stream in, struct stacks *out, struct error *err)
{
    struct reader reader = {.tree = &out->tree, .names = &out->names};
    int rc = lines_read_stream(in.fd, in.start, in.start_bytes, read_lines, &reader);
    ARRAY_FREE(reader.path);
    ARRAY_FREE(reader.previous);
    if (rc < 0)
        return error_set(err, rc, "line %zu cannot be read: %s", reader.lines + 1,
                         strerrordesc_np(-rc));
    if (reader.bad_lines > 1)
        return error_set(err, -EBADMSG, "%s (and %zu more lines)", reader.flaw.text,
                         reader.bad_lines - 1);
    return reader.bad_lines ? error_set(err, -EBADMSG, "%s", reader.flaw.text) : 0;
}
