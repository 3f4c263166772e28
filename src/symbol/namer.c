#include "symbol/namer.h"

#include "base/guard.h"
#include "base/pace.h"
#include "symbol/debug_files.h"
#include "symbol/demangle.h"
#include "symbol/source_info.h"
#include "symbol/symtab.h"

#include <inttypes.h>

#define STAND_IN_PREFIX "[jit "

void namer_set_process(struct namer *namer, pid_t pid, int64_t started_ns)
{
    namer->pid = pid;
    namer->started_ns = started_ns;
    namer->has_stand_ins = false;
    // A forked child runs its parent's code, so what is listed so far still holds.
    namer->jit.read_to = 0;
}

void namer_release(struct module *module)
{
    if (!module->debug)
        return;
    source_info_close(module->debug->source);
    debug_files_destroy(module->debug);
    module->debug = NULL;
}

void namer_clear(struct namer *namer)
{
    ARRAY_FREE(namer->by_site);
    ARRAY_FREE(namer->pool);
    ARRAY_FREE(namer->wanted);
    listing_clear(&namer->kernel);
    listing_clear(&namer->jit);
    free(namer->debuginfod_cache);
}

void namer_want(struct namer *namer, site_id site)
{
    while (namer->by_site.count <= site)
        ARRAY_PUSH(namer->by_site, (struct site_names){0});
    struct site_names *names = &namer->by_site.items[site];
    enum module_kind kind = modules_site(namer->modules, site)->module->kind;
    if (names->is_wanted || (names->count && kind == MODULE_FILE))
        return;
    ARRAY_PUSH(namer->wanted, site);
    names->is_wanted = true;
}

struct frames namer_frames(const struct namer *namer, site_id site)
{
    struct site_names names = namer->by_site.items[site];
    return (struct frames){namer->pool.items + names.first, names.count};
}

static void assign(struct namer *namer, site_id site, const name_id *frames, size_t count)
{
    struct site_names names = namer->by_site.items[site];
    if (names.count != count) {
        ARRAY_RESERVE(namer->pool, namer->pool.count + count);
        names = (struct site_names){.first = (uint32_t)namer->pool.count, .count = (uint16_t)count};
        namer->pool.count += count;
    }
    memcpy(namer->pool.items + names.first, frames, count * sizeof(*frames));
    names.is_wanted = false;
    namer->by_site.items[site] = names;
}

static void assign_one(struct namer *namer, site_id site, name_id name)
{
    assign(namer, site, &name, 1);
}

// Work on a file's contents, which may be damaged.
struct file_job {
    struct namer *namer;
    struct module *module;
    struct lookups lookups;
    const struct lookup *lookup;
    char *build_id; // if the names have details
};

static void match_symbols(void *context)
{
    struct file_job *job = context;
    struct module *module = job->module;
    if (job->namer->style.has_details) {
        struct build_id id = image_build_id(module->image);
        job->build_id = debug_files_hex(id.bytes, id.size);
    }
    symtab_match(module->image, job->lookups);
    if (!module->debug)
        module->debug = debug_files_find(module, job->namer->debuginfod_cache);
    if (module->debug->separate)
        symtab_match(module->debug->separate, job->lookups);
    if (module->debug->mini)
        symtab_match(module->debug->mini, job->lookups);
}

static struct source_info *source_of(const struct namer *namer, struct module *module)
{
    struct debug_files *debug = module->debug;
    if (!debug || (namer->inlines == TOGGLE_OFF && !namer->style.shows_lines))
        return NULL;
    if (!debug->source_tried) {
        debug->source_tried = true;
        debug->source = source_info_open(module->image, namer->debuginfod_cache);
        // A distribution's debug files are compressed, and unpacking one costs a tenth of a second.
        if (!debug->source && debug->separate &&
            (namer->inlines == TOGGLE_ON || namer->style.shows_lines))
            debug->source = source_info_open(debug->separate, namer->debuginfod_cache);
    }
    return debug->source;
}

static char *address_name(const struct module *module, const struct lookup *lookup)
{
    return must_format("%s+0x%" PRIx64, module_name(module),
                       lookup->function_start ? lookup->function_start : lookup->address);
}

static char *function_name(const struct module *module, const struct lookup *lookup,
                           const char *from_source)
{
    if (lookup->symbol.name)
        return demangle(lookup->symbol.name, lookup->symbol.is_local);
    if (from_source)
        return must_format("%s", from_source);
    const char *target = symtab_plt_target(module->image, lookup->address);
    if (!target)
        return address_name(module, lookup);
    AUTO_FREE char *name = demangle(target, false);
    return must_format("%s@plt", name);
}

static void name_site(const struct file_job *job, struct source_info *source)
{
    struct namer *namer = job->namer;
    struct source_frame frames[SOURCE_MAX_FRAMES];
    frames[0] = (struct source_frame){0};
    size_t count =
        source ? source_info_frames(source, job->lookup->address,
                                    namer->style.shows_lines || namer->style.has_details, frames)
               : 0;
    count = namer->inlines == TOGGLE_OFF ? 1 : MAX(count, 1);

    AUTO_FREE char *function = function_name(job->module, job->lookup, frames[0].function);
    frames[0].function = function;
    name_id names[SOURCE_MAX_FRAMES];
    for (size_t i = 0; i < count; i++) {
        struct details details = {i ? ROLE_INLINED : ROLE_CODE,
                                  frames[i].function ? frames[i].function : "[unknown]",
                                  frames[i].file,
                                  frames[i].line,
                                  job->module->path,
                                  job->build_id};
        names[i] = names_add_described(namer->names, &details, namer->style);
    }
    assign(namer, job->lookup->site, names, count);
}

static void name_from_source(void *context)
{
    struct file_job *job = context;
    name_site(job, source_of(job->namer, job->module));
}

static void name_from_symbol(void *context)
{
    name_site(context, NULL);
}

static void name_in_file(struct namer *namer, struct module *module, struct lookups lookups)
{
    struct file_job job = {namer, module, lookups, NULL, NULL};
    if (module->image)
        guard_run(match_symbols, &job);
    ARRAY_EACH (lookup, lookups) {
        job.lookup = lookup;
        pace(1000);
        if (module->image && guard_run(name_from_source, &job))
            continue;
        // libdw may have been left halfway, so it is not entered again, even to free.
        if (module->debug)
            module->debug->source = NULL;
        if (module->image && guard_run(name_from_symbol, &job))
            continue;
        AUTO_FREE char *name = address_name(module, lookup);
        assign_one(namer, lookup->site, names_add(namer->names, "%s", name));
    }
    free(job.build_id);
    image_rest(module->image);
    if (module->debug)
        image_rest(module->debug->separate);
}

static void name_in_kernel(struct namer *namer, struct lookups lookups)
{
    if (namer->names_kernel && !namer->kernel.read_to)
        listing_read_kernel(&namer->kernel, "/proc/kallsyms");
    ARRAY_EACH (lookup, lookups) {
        const char *symbol = listing_find(&namer->kernel, lookup->address + namer->kernel_shift);
        AUTO_FREE char *name = symbol ? demangle(symbol, true) : NULL;
        assign_one(namer, lookup->site,
                   name ? names_add(namer->names, "%s_[k]", name)
                        : names_add(namer->names, "[kernel]"));
    }
}

bool namer_can_revise(struct namer *namer)
{
    AUTO_FREE char *path = must_format("/tmp/perf-%d.map", namer->pid);
    listing_read_jit(&namer->jit, path, namer->started_ns);
    return namer->has_stand_ins && namer->jit.symbols.count;
}

static void name_in_jit(struct namer *namer, const struct module *module, struct lookups lookups)
{
    if (namer->is_recording) {
        listing_clear(&namer->jit);
        namer->pid = module->pid;
    }
    namer_can_revise(namer);
    listing_match(&namer->jit, lookups);
    ARRAY_EACH (lookup, lookups) {
        if (!lookup->symbol.name && namer->is_recording)
            lookup->symbol.name = "[jit]";
        namer->has_stand_ins |= !lookup->symbol.name;
        assign_one(namer, lookup->site,
                   lookup->symbol.name
                       ? names_add(namer->names, "%s_[j]", lookup->symbol.name)
                       : names_add(namer->names, STAND_IN_PREFIX "%d:0x%" PRIx64 "]_[j]",
                                   namer->pid, lookup->address));
    }
}

name_id namer_revise(struct namer *namer, struct names *names, name_id name, bool is_last_chance)
{
    const char *text = names_get(names, name).text;
    if (strncmp(text, STAND_IN_PREFIX, strlen(STAND_IN_PREFIX)) != 0)
        return name;
    char *end;
    bool is_ours = strtol(text + strlen(STAND_IN_PREFIX), &end, 10) == namer->pid && *end == ':';
    struct lookup lookup = {.address = is_ours ? strtoull(end + 1, NULL, 16) : 0};
    if (is_ours)
        listing_match(&namer->jit, (struct lookups){&lookup, 1});
    if (lookup.symbol.name)
        return names_add(names, "%s_[j]", lookup.symbol.name);
    return is_last_chance ? names_add(names, "[jit]_[j]") : name;
}

static void name_batch(struct namer *namer, struct module *module, struct lookups lookups)
{
    if (module->kind == MODULE_FILE) {
        name_in_file(namer, module, lookups);
    } else if (module->kind == MODULE_KERNEL) {
        name_in_kernel(namer, lookups);
    } else if (module->kind == MODULE_JIT) {
        name_in_jit(namer, module, lookups);
    } else {
        ARRAY_EACH (lookup, lookups)
            assign_one(namer, lookup->site, names_add(namer->names, "%s", module->path));
    }
}

static int compare_sites(const void *a, const void *b, void *modules)
{
    const struct site *first = modules_site(modules, *(const site_id *)a);
    const struct site *second = modules_site(modules, *(const site_id *)b);
    int order = COMPARE((uintptr_t)first->module, (uintptr_t)second->module);
    return order ? order : COMPARE(first->address, second->address);
}

void namer_run(struct namer *namer)
{
    site_id *wanted = namer->wanted.items;
    size_t count = namer->wanted.count;
    if (!count)
        return;
    qsort_r(wanted, count, sizeof(*wanted), compare_sites, namer->modules);
    AUTO_FREE struct lookup *batch = must_alloc(count, sizeof(*batch));
    for (size_t i = 0; i < count;) {
        struct module *module = modules_site(namer->modules, wanted[i])->module;
        struct lookups lookups = {batch, 0};
        for (; i < count && modules_site(namer->modules, wanted[i])->module == module; i++) {
            const struct site *site = modules_site(namer->modules, wanted[i]);
            batch[lookups.count++] = (struct lookup){.address = site->address,
                                                     .function_start = site->function_start,
                                                     .site = wanted[i]};
        }
        name_batch(namer, module, lookups);
    }
    namer->wanted.count = 0;
}
