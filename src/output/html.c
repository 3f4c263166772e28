// The page comes first, and each addition is a block of text behind it that the page's script
// reads:
//
//   =CLOCK_NS EVENT         what a count stands for
//   ~NOISE                  in a comparison, how far a share moves by chance
//   #NOTE                   a line of the run's summary
//   :NAME                   the block's next name
//   DEPTH NAME COUNT [BASE] a node, below the last one that was less deep
//
// No text has a '<', which could end the block. A tab stands for it, since no name holds one.
#include "base/lines.h"
#include "base/pace.h"
#include "base/text.h"
#include "output/folded.h"

#include <errno.h>
#include <inttypes.h>

#define BLOCK_START "<script type=\"text/x-selfprof\" data-version=\"1\">"
#define BLOCK_END "</script>\n"

// NOLINTBEGIN(bugprone-macro-parentheses): it is a name that is being declared
#define EMBED(symbol, file)                                                                        \
    extern const char symbol[] __attribute__((visibility("hidden")));                              \
    __asm__(".pushsection .rodata." #symbol ",\"a\"\n" #symbol ": .incbin \"src/output/page/" file \
            "\"\n.byte 0\n.popsection")
// NOLINTEND(bugprone-macro-parentheses)

EMBED(page_html, "page.html");
EMBED(page_css, "page.css");
EMBED(page_model_js, "model.js");
EMBED(page_flame_js, "flame.js");
EMBED(page_table_js, "table.js");
EMBED(page_main_js, "main.js");

static void put_text(struct out_buffer *out, const char *text)
{
    out_put(out, text, strlen(text));
}

static void put_line(struct out_buffer *out, const char *lead, const char *text, size_t length)
{
    put_text(out, lead);
    out_put(out, text, length);
    text_make_printable(out->bytes.items + out->bytes.count - length, length);
    for (char *at = out->bytes.items + out->bytes.count - length; length--; at++)
        *at = *at == '<' ? '\t' : *at;
    put_text(out, "\n");
}

static void put_page(struct out_buffer *out)
{
    const char *const parts[] = {
        page_html,     "<style>\n",  page_css, "</style>\n<script>\n", page_model_js, page_flame_js,
        page_table_js, page_main_js, BLOCK_END};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        put_text(out, parts[i]);
}

struct writer {
    const struct addition *addition;
    struct out_buffer out;
    uint32_t *numbers; // by name: its place in this block, from 1
    uint32_t name_count;
};

static void put_node(void *context, node_id id, size_t depth, bool is_leaving)
{
    struct writer *writer = context;
    struct out_buffer *out = &writer->out;
    const struct addition *addition = writer->addition;
    const struct node *node = calltree_node(addition->tree, id);
    if (is_leaving)
        return;
    if (!writer->numbers[node->key]) {
        struct name name = names_get(addition->names, node->key);
        writer->numbers[node->key] = ++writer->name_count;
        put_line(out, ":", name.text, name.length);
    }
    out_put_count(out, depth, 0);
    put_text(out, " ");
    out_put_count(out, writer->numbers[node->key] - 1, 0);
    put_text(out, " ");
    out_put_count(out, node->count, table_get(&addition->tree->billionths, id));
    if (addition->baseline) {
        put_text(out, " ");
        folded_put_baseline(out, addition->baseline[id]);
    }
    put_text(out, "\n");
    out_may_flush(out);
}

static int html_write(int fd, bool is_first, const struct addition *addition)
{
    const struct about *about = addition->about;
    AUTO_FREE uint32_t *numbers = must_alloc(addition->names->all.count + 1, sizeof(*numbers));
    struct writer writer = {addition, {.fd = fd}, numbers, 0};
    if (is_first)
        put_page(&writer.out);
    AUTO_FREE char *unit = must_format(BLOCK_START "\n=%" PRId64 " ", about->clock_ns);
    put_line(&writer.out, unit, about->event, strlen(about->event));
    for (const char *note = about->notes; *note; note += strcspn(note, "\n") + 1)
        put_line(&writer.out, "#", note, strcspn(note, "\n"));
    AUTO_FREE char *noise = must_format("~%.6e\n", addition->noise);
    put_text(&writer.out, addition->baseline ? noise : "");
    calltree_walk(addition->tree, put_node, &writer);
    put_text(&writer.out, BLOCK_END);
    return out_finish(&writer.out);
}

struct reader {
    struct stacks *out;
    ARRAY(name_id) names;
    ARRAY(node_id) path;
    size_t lines;
    size_t blocks;
    size_t first_bad_line;
    bool in_block;
};

static bool read_node(struct reader *reader, char *line)
{
    size_t depth = strtoul(line, &line, 10);
    size_t name = strtoul(line, &line, 10);
    uint64_t whole;
    uint64_t billionths;
    line += *line == ' ';
    if (depth > reader->path.count || name >= reader->names.count ||
        !folded_read_count(strsep(&line, " "), &whole, &billionths))
        return false;
    struct calltree *tree = &reader->out->tree;
    node_id node =
        calltree_child(tree, depth ? reader->path.items[depth - 1] : 0, reader->names.items[name]);
    reader->path.count = depth;
    ARRAY_PUSH(reader->path, node);
    calltree_node(tree, node)->count += whole;
    if (billionths)
        calltree_add_billionths(tree, node, billionths);
    return true;
}

static void read_line(void *context, char *line, size_t length)
{
    struct reader *reader = context;
    struct about *about = &reader->out->about;
    reader->lines++;
    pace(1);
    if (!reader->in_block || line[0] == '<') {
        reader->in_block = strcmp(line, BLOCK_START) == 0;
        reader->blocks += reader->in_block;
        reader->names.count = reader->path.count = 0;
        return;
    }
    for (char *tab = line; (tab = strchr(tab, '\t'));)
        *tab = '<';
    if (line[0] == ':') {
        ARRAY_PUSH(reader->names, names_add_frame(&reader->out->names, line + 1, length - 1));
    } else if (line[0] == '#') {
        about_add_note(about, line + 1, length - 1);
    } else if (line[0] == '=') {
        about->clock_ns = strtoll(line + 1, &line, 10);
        snprintf(about->event, sizeof(about->event), "%s", line + (*line == ' '));
    } else if (line[0] != '~' && !read_node(reader, line) && !reader->first_bad_line) {
        reader->first_bad_line = reader->lines;
    }
}

static int html_read(struct input_stream in, struct stacks *out, struct error *err)
{
    struct reader reader = {.out = out};
    int rc = lines_read_stream(in.fd, in.start, in.start_bytes, read_line, &reader);
    ARRAY_FREE(reader.names);
    ARRAY_FREE(reader.path);
    if (rc < 0 || reader.in_block || reader.first_bad_line)
        return error_set(err, -EBADMSG, "the page is damaged at line %zu",
                         reader.first_bad_line ? reader.first_bad_line : reader.lines);
    return reader.blocks ? 0 : error_set(err, -EBADMSG, "the page holds no profile of ours");
}

// The page's own last line would do as well: cutting there leaves a page with no samples.
const struct format HTML_FORMAT = {
    html_write, {(const uint8_t *)BLOCK_END, sizeof(BLOCK_END) - 1}, html_read, false};
