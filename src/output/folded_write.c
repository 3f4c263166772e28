#include "output/folded.h"

#include "base/lines.h"

#include <inttypes.h>

#define FLUSH_BYTES (64 * KIB)

// A node gives its own line, "name count", and the lines below it, "name;...". A sibling such as
// "name.cold" sorts between the two, so each is an item of its own.
struct item {
    node_id node;
    char separator;
};

struct visit {
    struct item item;
    size_t prefix_bytes;
};

struct writer {
    int fd;
    const struct calltree *tree;
    const struct names *names;
    node_id *first_child; // by node
    node_id *next_sibling;
    ARRAY(struct visit) to_visit;
    ARRAY(char) line;
    ARRAY(char) out;
};

static struct name name_of(const struct writer *writer, node_id node)
{
    return names_get(writer->names, calltree_node(writer->tree, node)->key);
}

// Descending, since visits are taken from the end.
static int compare_visits(const void *a, const void *b, void *writer)
{
    struct item first = ((const struct visit *)b)->item;
    struct item second = ((const struct visit *)a)->item;
    struct name x = name_of(writer, first.node);
    struct name y = name_of(writer, second.node);
    size_t common = MIN(x.length, y.length);
    int order = memcmp(x.text, y.text, common);
    if (!order)
        order = COMPARE((uint8_t)(x.length > common ? x.text[common] : first.separator),
                        (uint8_t)(y.length > common ? y.text[common] : second.separator));
    return order ? order : COMPARE(x.length, y.length);
}

static void plan_children(struct writer *writer, node_id parent)
{
    size_t first = writer->to_visit.count;
    for (node_id node = writer->first_child[parent]; node; node = writer->next_sibling[node]) {
        if (calltree_node(writer->tree, node)->count || table_get(&writer->tree->billionths, node))
            ARRAY_PUSH(writer->to_visit, (struct visit){{node, ' '}, writer->line.count});
        if (writer->first_child[node])
            ARRAY_PUSH(writer->to_visit, (struct visit){{node, ';'}, writer->line.count});
    }
    if (writer->to_visit.count > first + 1)
        qsort_r(writer->to_visit.items + first, writer->to_visit.count - first,
                sizeof(struct visit), compare_visits, writer);
}

static int flush(struct writer *writer)
{
    int rc = write_all(writer->fd, writer->out.items, writer->out.count);
    writer->out.count = 0;
    return rc;
}

static int end_line(struct writer *writer, node_id node)
{
    const size_t count_bytes = sizeof("18446744073709551615.123456789\n");
    uint64_t billionths = table_get(&writer->tree->billionths, node);
    ARRAY_RESERVE(writer->out, writer->out.count + writer->line.count + count_bytes);
    char *end =
        mempcpy(writer->out.items + writer->out.count, writer->line.items, writer->line.count);
    end += snprintf(end, count_bytes, billionths ? "%" PRIu64 ".%09" PRIu64 : "%" PRIu64,
                    calltree_node(writer->tree, node)->count, billionths);
    while (billionths && end[-1] == '0')
        end--;
    *end++ = '\n';
    writer->out.count = (size_t)(end - writer->out.items);
    return writer->out.count >= FLUSH_BYTES ? flush(writer) : 0;
}

static int write_lines(struct writer *writer)
{
    int rc = 0;
    plan_children(writer, 0);
    while (rc == 0 && writer->to_visit.count) {
        struct visit visit = writer->to_visit.items[--writer->to_visit.count];
        struct name name = name_of(writer, visit.item.node);
        size_t length = visit.prefix_bytes + name.length + 1;
        ARRAY_RESERVE(writer->line, length);
        writer->line.count = length;
        *(char *)mempcpy(writer->line.items + visit.prefix_bytes, name.text, name.length) =
            visit.item.separator;
        if (visit.item.separator == ';')
            plan_children(writer, visit.item.node);
        else
            rc = end_line(writer, visit.item.node);
    }
    return rc < 0 ? rc : flush(writer);
}

int folded_write(int fd, const struct calltree *tree, const struct names *names)
{
    AUTO_FREE node_id *first_child = must_alloc(tree->nodes.count + 1, sizeof(node_id));
    AUTO_FREE node_id *next_sibling = must_alloc(tree->nodes.count + 1, sizeof(node_id));
    for (node_id id = 1; id <= tree->nodes.count; id++) {
        node_id parent = calltree_node(tree, id)->parent;
        next_sibling[id] = first_child[parent];
        first_child[parent] = id;
    }

    struct writer writer = {.fd = fd,
                            .tree = tree,
                            .names = names,
                            .first_child = first_child,
                            .next_sibling = next_sibling};
    int rc = write_lines(&writer);
    ARRAY_FREE(writer.to_visit);
    ARRAY_FREE(writer.line);
    ARRAY_FREE(writer.out);
    return rc;
}
