#include "base/lines.h"
#include "output/folded.h"

struct reader {
    struct calltree *tree;
    struct names *names;
    // The previous line's frames. Lines come in sorted runs, so most of them repeat.
    ARRAY(node_id) path;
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

static void read_line(void *context, char *line, size_t length)
{
    struct reader *reader = context;
    char *space = memrchr(line, ' ', length);
    char *end = NULL;
    uint64_t count = space > line ? strtoull(space + 1, &end, 10) : 0;
    if (!count || end != line + length)
        return;

    *space = ';';
    const char *frame = line + reuse_path(reader, line, (size_t)(space - line));
    node_id node = reader->path.count ? reader->path.items[reader->path.count - 1] : 0;
    for (const char *stop; frame <= space; frame = stop + 1) {
        stop = rawmemchr(frame, ';');
        node = calltree_child(reader->tree, node,
                              names_intern(reader->names, frame, (size_t)(stop - frame)));
        ARRAY_PUSH(reader->path, node);
    }
    calltree_node(reader->tree, node)->count += count;
}

int folded_read(int fd, struct calltree *tree, struct names *names)
{
    struct reader reader = {.tree = tree, .names = names};
    off_t offset = 0;
    int rc = lines_read(fd, &offset, read_line, &reader);
    ARRAY_FREE(reader.path);
    return rc;
}
