// selfprof top: self and total for each function, or the callers and callees of one.
#include "cli/cli.h"
#include "cli/input.h"
#include "profile/flat.h"

#include <getopt.h>

#define DEFAULT_ROWS 30

static int by_total(const void *a, const void *b)
{
    const struct flat_entry *x = a;
    const struct flat_entry *y = b;
    return x->total != y->total ? COMPARE(y->total, x->total) : COMPARE(x->name, y->name);
}

static int by_self(const void *a, const void *b)
{
    int order = COMPARE(((const struct flat_entry *)b)->self, ((const struct flat_entry *)a)->self);
    return order ? order : by_total(a, b);
}

void top_print(FILE *out, const struct stacks *stacks, size_t rows, bool is_by_total)
{
    double all;
    size_t count = stacks->names.all.count + 1;
    AUTO_FREE struct flat_entry *entries = flat_of(&stacks->tree, &stacks->names, &all);
    qsort(entries, count, sizeof(*entries), is_by_total ? by_total : by_self);
    fprintf(out, "%7s %12s %7s %12s  %s\n", "self %", "self", "total %", "total", "function");
    for (const struct flat_entry *it = entries; it < entries + MIN(rows, count) && it->total > 0;
         it++)
        fprintf(out, "%7.2f %12.12g %7.2f %12.12g  %s\n", 100 * it->self / all, it->self,
                100 * it->total / all, it->total, names_get(&stacks->names, it->name).text);
}

// The function of that name, or else the only one that has it as a part.
static name_id find_function(const struct stacks *stacks, const struct flat_entry *entries,
                             const char *word)
{
    name_id found[4];
    size_t count = 0;
    for (name_id id = 1; id <= stacks->names.all.count; id++) {
        const char *name = names_get(&stacks->names, id).text;
        if (entries[id].total > 0 && strcmp(name, word) == 0)
            return id;
        if (entries[id].total > 0 && strcasestr(name, word) && count++ < COUNT_OF(found))
            found[count - 1] = id;
    }
    if (count != 1)
        complain("%zu functions have %s in their name%s", count, word,
                 count ? ", among them:" : "");
    for (size_t i = 0; count > 1 && i < MIN(count, COUNT_OF(found)); i++)
        complain("  %s", names_get(&stacks->names, found[i]).text);
    return count == 1 ? found[0] : 0;
}

static bool print_neighbours(const struct stacks *stacks, const char *word, size_t rows)
{
    double all;
    size_t count = stacks->names.all.count + 1;
    AUTO_FREE struct flat_entry *entries = flat_of(&stacks->tree, &stacks->names, &all);
    name_id function = find_function(stacks, entries, word);
    if (!function)
        return false;
    printf("%s: %.2f%% in total, %.2f%% in itself\n", names_get(&stacks->names, function).text,
           100 * entries[function].total / all, 100 * entries[function].self / all);
    for (int callers = 1; callers >= 0; callers--) {
        AUTO_FREE struct flat_entry *others =
            flat_neighbours(&stacks->tree, &stacks->names, function, callers);
        qsort(others, count, sizeof(*others), by_total);
        printf("\n%7s %12s  %s\n", "% of it", "count", callers ? "caller" : "callee");
        for (const struct flat_entry *it = others; it < others + MIN(rows, count) && it->total > 0;
             it++)
            printf("%7.2f %12.12g  %s\n", 100 * it->total / entries[function].total, it->total,
                   names_get(&stacks->names, it->name).text);
    }
    return true;
}

int top_main(int argc, char **argv)
{
    static const struct option flags[] = {
        {"rows", required_argument, NULL, 'n'}, {"function", required_argument, NULL, 'f'},
        {"total", no_argument, NULL, 't'},      {"event", required_argument, NULL, 'e'},
        {"help", no_argument, NULL, 'h'},       {0}};
    static struct stacks stacks;
    struct input_options options;
    const char *function = NULL;
    double rows = DEFAULT_ROWS;
    bool is_by_total = false;
    if (!input_options_init(&options, NULL))
        return EXIT_USAGE;
    for (int letter; (letter = getopt_long(argc, argv, "n:f:te:h", flags, NULL)) != -1;) {
        if (letter == 'f' || letter == 'e')
            *(letter == 'f' ? &function : &options.event) = optarg;
        else if (letter == 't')
            is_by_total = true;
        else if (letter != 'n' || !read_number(optarg, &rows))
            return usage(argv[0], letter == 'h');
    }
    if (optind == argc)
        return usage(argv[0], false);

    bool is_whole = input_read(argv + optind, (size_t)(argc - optind), &options, &stacks);
    if (!stacks.tree.nodes.count) {
        if (is_whole)
            complain("the profile has no samples");
    } else if (function) {
        is_whole &= print_neighbours(&stacks, function, (size_t)rows);
    } else {
        top_print(stdout, &stacks, (size_t)rows, is_by_total);
    }
    return is_whole ? EXIT_SUCCESS : EXIT_FAILURE;
}
