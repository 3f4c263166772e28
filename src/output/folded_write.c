#include "output/folded.h"

#include "base/pace.h"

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
    const struct calltree *tree;
    const struct names *names;
    const double *baseline;
    struct calltree_links *links;
    ARRAY(struct visit) to_visit;
    ARRAY(char) line;
    struct out_buffer out;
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
    for (node_id node = writer->links[parent].first_child; node;
         node = writer->links[node].next_sibling) {
        if (calltree_weight(writer->tree, node) > 0 ||
            (writer->baseline && writer->baseline[node] > 0))
            ARRAY_PUSH(writer->to_visit, (struct visit){{node, ' '}, writer->line.count});
        if (writer->links[node].first_child)
            ARRAY_PUSH(writer->to_visit, (struct visit){{node, ';'}, writer->line.count});
    }
    if (writer->to_visit.count > first + 1)
        qsort_r(writer->to_visit.items + first, writer->to_visit.count - first,
                sizeof(struct visit), compare_visits, writer);
}

void folded_put_baseline(struct out_buffer *out, double count)
{
    uint64_t hundredths = (uint64_t)(MIN(count, 1e17) * 100 + 0.5);
    out_put_count(out, hundredths / 100, hundredths % 100 * 10000000);
}

static void end_line(struct writer *writer, node_id node)
{
    struct out_buffer *out = &writer->out;
    out_put(out, writer->line.items, writer->line.count);
    if (writer->baseline) {
        folded_put_baseline(out, writer->baseline[node]);
        out_put(out, " ", 1);
    }
    out_put_count(out, calltree_node(writer->tree, node)->count,
                  table_get(&writer->tree->billionths, node));
    out_put(out, "\n", 1);
    out_may_flush(out);
}

static void write_lines(struct writer *writer)
{
    plan_children(writer, 0);
    while (writer->out.rc == 0 && writer->to_visit.count) {
        pace(1);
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
            end_line(writer, visit.item.node);
    }
}

int folded_write(int fd, UNUSED bool is_first, const struct addition *addition)
{
    AUTO_FREE struct calltree_links *links = calltree_links(addition->tree);
    struct writer writer = {addition->tree, addition->names, addition->baseline, links,
                            .out.fd = fd};
    write_lines(&writer);
    ARRAY_FREE(writer.to_visit);
    ARRAY_FREE(writer.line);
    return out_finish(&writer.out);
}

const struct format FOLDED_FORMAT = {folded_write, {(const uint8_t *)"\n", 1}, folded_read, false};
