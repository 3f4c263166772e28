// selfprof report: merges profiles, and turns them from one format into another.
#include "cli/cli.h"
#include "cli/input.h"

#include <getopt.h>

int report_main(int argc, char **argv)
{
    static const struct option flags[] = {{"output", required_argument, NULL, 'o'},
                                          {"event", required_argument, NULL, 'e'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    static struct stacks stacks;
    struct input_options options;
    const char *output = "-";
    const char *event = NULL;
    for (int letter; (letter = getopt_long(argc, argv, "o:e:h", flags, NULL)) != -1;) {
        if (letter != 'o' && letter != 'e')
            return usage(argv[0], letter == 'h');
        *(letter == 'o' ? &output : &event) = optarg;
    }
    if (optind == argc || file_kind_of(output, NULL) == FILE_PERF_DATA)
        return usage(argv[0], false);
    if (!input_options_init(&options, output))
        return EXIT_USAGE;
    options.event = event;

    bool is_whole = input_read(argv + optind, (size_t)(argc - optind), &options, &stacks);
    // Input that gave nothing must not cost the file that is there.
    if (!is_whole && !stacks.tree.nodes.count)
        return EXIT_FAILURE;
    struct addition all = {&stacks.tree, &stacks.names, .about = &stacks.about};
    return output_write(output, &all) && is_whole ? EXIT_SUCCESS : EXIT_FAILURE;
}
