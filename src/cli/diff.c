// selfprof diff: how each function's share has changed between two profiles.
#include "cli/cli.h"
#include "cli/input.h"
#include "profile/flat.h"

#include <getopt.h>
#include <math.h>

#define DEFAULT_ROWS 30
// A profile has hundreds of functions, so three standard errors would flag one in most comparisons.
#define STANDARD_ERRORS 4
#define EXIT_REGRESSION 3
#define ENOUGH_NODES 16384

struct side {
    struct flat_entry *flat;
    double all;
    double samples; // independent ones
};

struct change {
    name_id name;
    double self[2]; // shares, before and after
    double total[2];
};

struct comparison {
    struct stacks stacks; // the later profile, with the earlier one's stacks at 0
    double *baseline;     // by node: the earlier one's counts, scaled to the same sum
    struct side sides[2];
};

// A sample may count for many events or periods. The rarest stacks were seen once, and show by how
// many; a tenth of the way up, since a gap's count is arbitrary.
static double count_samples(const struct calltree *tree, double all)
{
    ARRAY(uint64_t) counts = {0};
    for (size_t i = 0; i < tree->nodes.count; i += tree->nodes.count / ENOUGH_NODES + 1) {
        if (tree->nodes.items[i].count)
            ARRAY_PUSH(counts, tree->nodes.items[i].count);
    }
    // With few stacks each is common, and only a shared factor tells.
    uint64_t unit = 0;
    ARRAY_EACH (count, counts) {
        for (uint64_t rest = *count, divisor; rest; unit = divisor) {
            divisor = rest;
            rest = unit % divisor;
        }
    }
    ARRAY_SORT(counts, sorted_compare);
    unit = counts.count >= 50 ? counts.items[counts.count / 10] : counts.count >= 8 ? unit : 1;
    ARRAY_FREE(counts);
    return all / (double)unit;
}

static bool load(char **paths, const struct input_options *options, struct comparison *comparison)
{
    struct stacks *stacks = &comparison->stacks;
    struct side *sides = comparison->sides;
    struct calltree before = {0};
    if (!input_read(&paths[0], 1, options, stacks))
        return false;
    // The second is read into the same nodes, so that the two line up.
    ARRAY_RESERVE(before.nodes, stacks->tree.nodes.count + 1);
    ARRAY_EACH (node, stacks->tree.nodes) {
        ARRAY_PUSH(before.nodes, *node);
        node->count = 0;
    }
    before.billionths = stacks->tree.billionths;
    stacks->tree.billionths = (struct table){0};
    stacks->about.notes[0] = '\0';
    if (!input_read(&paths[1], 1, options, stacks))
        return false;

    for (int i = 0; i < 2; i++) {
        const struct calltree *tree = i ? &stacks->tree : &before;
        sides[i].flat = flat_of(tree, &stacks->names, &sides[i].all);
        sides[i].samples = count_samples(tree, sides[i].all);
        if (sides[i].all <= 0) {
            complain("%s has no samples", paths[i]);
            return false;
        }
    }
    comparison->baseline = must_alloc(stacks->tree.nodes.count + 1, sizeof(double));
    for (node_id id = 1; id <= before.nodes.count; id++)
        comparison->baseline[id] = calltree_weight(&before, id) * sides[1].all / sides[0].all;
    calltree_clear(&before);
    return true;
}

// Times p(1-p), this is the square of the largest change of a share p that chance explains.
static double noise_of(const struct side sides[2])
{
    return STANDARD_ERRORS * STANDARD_ERRORS * (1 / sides[0].samples + 1 / sides[1].samples);
}

static bool is_real(const struct side sides[2], const double shares[2])
{
    double mean = (shares[0] + shares[1]) / 2;
    return fabs(shares[1] - shares[0]) > sqrt(fmax(mean * (1 - mean), 0) * noise_of(sides)) + 1e-9;
}

static double size_of(const struct change *change)
{
    // Its own change counts first, or the callers of one slow function would fill the table.
    return fabs(change->self[1] - change->self[0]) + fabs(change->total[1] - change->total[0]) / 8;
}

static int by_size(const void *a, const void *b)
{
    return COMPARE(size_of(b), size_of(a));
}

static struct change *list_changes(const struct comparison *comparison)
{
    size_t count = comparison->stacks.names.all.count;
    struct change *changes = must_alloc(count, sizeof(*changes));
    for (name_id name = 1; name <= count; name++) {
        changes[name - 1].name = name;
        for (int i = 0; i < 2; i++) {
            const struct side *side = &comparison->sides[i];
            changes[name - 1].self[i] = side->flat[name].self / side->all;
            changes[name - 1].total[i] = side->flat[name].total / side->all;
        }
    }
    qsort(changes, count, sizeof(*changes), by_size);
    return changes;
}

static void print_shares(const struct side sides[2], const double shares[2])
{
    printf("%7.2f %7.2f %+7.2f %c ", 100 * shares[0], 100 * shares[1],
           100 * (shares[1] - shares[0]), is_real(sides, shares) ? '*' : ' ');
}

static void print_table(const struct comparison *comparison, const struct change *changes,
                        size_t rows)
{
    const struct side *sides = comparison->sides;
    printf(
        "Sums: %.12g before, %.12g after (%+.1f%%). A * marks a change beyond sampling noise.\n\n",
        sides[0].all, sides[1].all, 100 * (sides[1].all / sides[0].all - 1));
    printf("%23s   %23s\n", "self %", "total %");
    printf("%7s %7s %7s   %7s %7s %7s   function\n", "before", "after", "change", "before", "after",
           "change");
    rows = MIN(rows, comparison->stacks.names.all.count);
    for (const struct change *change = changes; change < changes + rows && size_of(change) > 1e-9;
         change++) {
        print_shares(sides, change->self);
        print_shares(sides, change->total);
        puts(names_get(&comparison->stacks.names, change->name).text);
    }
}

static bool check_threshold(const struct comparison *comparison, const struct change *changes,
                            double points)
{
    for (const struct change *it = changes; it < changes + comparison->stacks.names.all.count;
         it++) {
        for (const double *shares = it->self; shares;
             shares = shares == it->self ? it->total : NULL) {
            if (100 * (shares[1] - shares[0]) <= points || !is_real(comparison->sides, shares))
                continue;
            complain("%s grew from %.2f%% to %.2f%%, which is over the threshold of %g points",
                     names_get(&comparison->stacks.names, it->name).text, 100 * shares[0],
                     100 * shares[1], points);
            return false;
        }
    }
    return true;
}

static bool write_comparison(struct comparison *comparison, char **paths, const char *output)
{
    struct stacks *stacks = &comparison->stacks;
    AUTO_FREE char *note = must_format("%s, against %s scaled to the same sum (it was %.12g).",
                                       paths[1], paths[0], comparison->sides[0].all);
    about_add_note(&stacks->about, note, strlen(note));
    return output_write(output, &(struct addition){&stacks->tree, &stacks->names, &stacks->about,
                                                   comparison->baseline,
                                                   .noise = noise_of(comparison->sides)});
}

int diff_main(int argc, char **argv)
{
    static const struct option flags[] = {
        {"output", required_argument, NULL, 'o'}, {"threshold", required_argument, NULL, 'T'},
        {"rows", required_argument, NULL, 'n'},   {"event", required_argument, NULL, 'e'},
        {"help", no_argument, NULL, 'h'},         {0}};
    static struct comparison comparison;
    struct input_options options;
    const char *output = NULL;
    double rows = DEFAULT_ROWS;
    double threshold = INFINITY;
    if (!input_options_init(&options, NULL))
        return EXIT_USAGE;
    for (int letter; (letter = getopt_long(argc, argv, "o:T:n:e:h", flags, NULL)) != -1;) {
        if (letter == 'o' || letter == 'e')
            *(letter == 'o' ? &output : &options.event) = optarg;
        else if ((letter != 'n' && letter != 'T') ||
                 !read_number(optarg, letter == 'n' ? &rows : &threshold))
            return usage(argv[0], letter == 'h');
    }
    if (argc - optind != 2 || (output && file_kind_of(output, NULL) > FILE_HTML))
        return usage(argv[0], false);
    if (!load(argv + optind, &options, &comparison) ||
        (output && !write_comparison(&comparison, argv + optind, output)))
        return EXIT_FAILURE;

    AUTO_FREE struct change *changes = list_changes(&comparison);
    if (!output)
        print_table(&comparison, changes, (size_t)rows);
    return check_threshold(&comparison, changes, threshold) ? EXIT_SUCCESS : EXIT_REGRESSION;
}
