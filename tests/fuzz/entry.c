// libFuzzer's entry. FUZZ_TARGET in the environment names the parser.
#include "fuzz/targets.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *name = getenv("FUZZ_TARGET");
    if (!name || strcmp(name, "file") == 0)
        fuzz_file(bytes, size);
    else if (strcmp(name, "record") == 0)
        fuzz_record(bytes, size);
    else if (strcmp(name, "event") == 0)
        fuzz_event(bytes, size);
    else
        fuzz_stacks(bytes, size);
    return 0;
}
