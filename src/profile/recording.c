#include "profile/recording.h"

#include "base/lines.h"
#include "symbol/debug_files.h"

#include <sys/stat.h>
#include <sys/utsname.h>

// Samples are named in batches of so many tree nodes, which bounds the memory for addresses.
#define BATCH_NODES 1000000
#define KERNEL_PATH "[kernel.kallsyms]"

static struct process *process_of(void *context, pid_t pid)
{
    struct recording *recording = context;
    struct process *process = (struct process *)table_get(&recording->processes, (uint64_t)pid);
    if (!process) {
        process = NEW(struct process);
        process->maps.modules = &recording->collector->modules;
        process->unwinder.maps = &process->maps;
        table_put(&recording->processes, (uint64_t)pid, (uintptr_t)process);
    }
    return process;
}

static void free_process(struct process *process)
{
    if (!process)
        return;
    maps_clear(&process->maps);
    unwinder_clear(&process->unwinder);
    free(process);
}

static struct build_id build_of(const struct recording *recording, const char *path)
{
    ARRAY_EACH (build, recording->file->builds) {
        if (strcmp(build->path, path) == 0)
            return build->id;
    }
    return (struct build_id){0};
}

// Old files pad a short id with zeros.
static bool is_same_build(struct build_id a, struct build_id b)
{
    return a.size && b.size && memcmp(a.bytes, b.bytes, sizeof(a.bytes)) == 0;
}

static bool says(const struct recording *recording, enum feature_id feature, const char *text)
{
    const char *recorded = perf_file_feature(recording->file, feature);
    return recorded && strcmp(recorded, text) == 0;
}

static bool is_from_here(const struct recording *recording)
{
    struct utsname system = {0};
    uname(&system);
    return says(recording, FEATURE_HOSTNAME, system.nodename) &&
           says(recording, FEATURE_OSRELEASE, system.release);
}

static struct image *if_built_as(struct image *image, struct build_id id)
{
    if (image && is_same_build(image_build_id(image), id))
        return image;
    image_destroy(image);
    return NULL;
}

// At its path, in perf's cache, or from debuginfod.
static struct image *find_build(const struct recording *recording, const char *path,
                                struct build_id id)
{
    struct image *image =
        if_built_as(strcmp(path, "[vdso]") == 0 ? image_of_vdso() : image_from_path(path), id);
    AUTO_FREE char *hex = debug_files_hex(id.bytes, id.size);
    AUTO_FREE char *cached = must_format("%s/.debug/.build-id/%.2s/%s/%s", getenv("HOME") ?: "",
                                         hex, hex + 2, path[0] == '[' ? "vdso" : "elf");
    if (!image)
        image = if_built_as(image_from_path(cached), id);
    AUTO_FREE char *fetched = !image && recording->fetch ? recording->fetch(&id, false) : NULL;
    if (fetched)
        image = if_built_as(image_from_path(fetched), id);
    return image;
}

// A file that cannot be shown to be the one that ran gives no names.
static struct image *find_image(void *context, const struct record_mmap *mapping)
{
    const struct recording *recording = context;
    struct build_id id =
        mapping->build_id.size ? mapping->build_id : build_of(recording, mapping->path);
    struct stat status;
    struct image *image = NULL;
    if (id.size)
        image = find_build(recording, mapping->path, id);
    else if (strcmp(mapping->path, "[vdso]") == 0)
        image = is_from_here(recording) ? image_of_vdso() : NULL;
    else if (mapping->inode && stat(mapping->path, &status) == 0 && status.st_ino == mapping->inode)
        image = image_from_path(mapping->path);

    GElf_Shdr header;
    id = image ? image_build_id(image) : id;
    if (image && id.size && recording->fetch && !image_section(image, ".symtab", &header) &&
        mapping->path[0] != '[')
        free(recording->fetch(&id, true));
    return image;
}

static void on_mmap(void *context, const struct record *record)
{
    struct recording *recording = context;
    if (strncmp(record->mmap.path, KERNEL_PATH, strlen(KERNEL_PATH)) == 0) {
        recording->kernel = record->mmap;
        recording->kernel.path = NULL;
        snprintf(recording->kernel_anchor, sizeof(recording->kernel_anchor), "%s",
                 record->mmap.path + strlen(KERNEL_PATH));
    } else if (record->mmap.pid != -1 && !(record->misc & PERF_RECORD_MISC_MMAP_DATA)) {
        maps_add(&process_of(recording, record->mmap.pid)->maps, &record->mmap);
    }
}

static void on_comm(void *context, const struct record *record)
{
    struct recording *recording = context;
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
        maps_clear(&process_of(recording, record->task.pid)->maps);
    threads_note(&recording->collector->threads, record);
}

static void on_fork(void *context, const struct record *record)
{
    struct recording *recording = context;
    const struct record_task *task = &record->task;
    // perf makes up a flagged FORK for a process that was there before, with its own mappings.
    if (task->pid != task->parent_pid && task->pid == task->tid &&
        !(record->misc & PERF_RECORD_MISC_FORK_EXEC))
        maps_copy(&process_of(recording, task->pid)->maps,
                  &process_of(recording, task->parent_pid)->maps, task->pid);
    threads_note(&recording->collector->threads, record);
    threads_get(&recording->collector->threads, task->tid)->has_exited = false;
    process_of(recording, task->pid)->threads += task->pid != task->tid;
}

// Forgets what ended long ago, so that memory does not grow with the file.
static void on_exit_record(void *context, const struct record *record)
{
    struct recording *recording = context;
    struct threads *threads = &recording->collector->threads;
    pid_t *place = &recording->exited[recording->exits++ % COUNT_OF(recording->exited)];
    struct thread *old = threads_find(threads, *place);
    struct process *process = (struct process *)table_get(&recording->processes, (uint64_t)*place);
    if (old && old->has_exited) {
        threads_remove(threads, old);
        if (process && process->threads <= 0) {
            table_remove(&recording->processes, (uint64_t)*place);
            free_process(process);
        }
    }
    threads_get(threads, *place = record->task.tid)->has_exited = true;
    process_of(recording, record->task.pid)->threads -= record->task.pid != record->task.tid;
}

static size_t event_of(const struct record *record)
{
    return record->layout->feed;
}

// "cycles" also picks "cycles:u" and "cycles/period=9/".
static bool is_called(const char *name, const char *wanted)
{
    return strncasecmp(name, wanted, strlen(wanted)) == 0 && strchr(":/", name[strlen(wanted)]);
}

// Which event is the first with samples is known only at the end. So each event that could still
// turn out to be it is folded, which is any before the one that is so far.
static bool is_candidate(struct recording *recording, size_t event)
{
    const char *name = recording->file->events.items[event]->name;
    if (event > recording->chosen ||
        (recording->wanted_event && !is_called(name, recording->wanted_event)))
        return false;
    if (event < recording->chosen) {
        struct profile *profile = &recording->collector->profiles[0];
        calltree_clear(&profile->pending);
        profile->last_path.count = 0;
        calltree_clear(&recording->named);
        recording->chosen = event;
    }
    return true;
}

static void set_up_feed(struct recording *recording, size_t event)
{
    const struct perf_event_attr *attr = &recording->file->events.items[event]->attr;
    *collector_feed(recording->collector, FEED_FIRST_EVENT) = feed_for_event(attr, 1);
    struct utsname system = {0};
    uname(&system);
    recording->collector->is_foreign = perf_file_feature(recording->file, FEATURE_ARCH) &&
                                       !says(recording, FEATURE_ARCH, system.machine);
}

static void on_counted(void *context, const struct record *record)
{
    struct recording *recording = context;
    size_t event = event_of(record);
    if (event >= recording->file->events.count)
        return;
    size_t before = recording->chosen;
    if (record->type == PERF_RECORD_SAMPLE) {
        while (recording->sample_counts.count <= event)
            ARRAY_PUSH(recording->sample_counts, 0);
        recording->sample_counts.items[event]++;
    }
    if (record->type == PERF_RECORD_SAMPLE ? !is_candidate(recording, event) : event != before)
        return;
    if (recording->chosen != before)
        set_up_feed(recording, event);

    struct record_layout layout = *record->layout;
    struct record fed = *record;
    layout.feed = FEED_FIRST_EVENT;
    fed.layout = &layout;
    struct thread *thread = threads_get(&recording->collector->threads, record->at.tid);
    if (!thread->name[0])
        snprintf(thread->name, sizeof(thread->name), thread->tid ? ":%d" : "swapper", thread->tid);
    record_dispatch(&recording->collector->sink, &fed);
}

// The kernel moves at each boot, and its modules move apart from it.
static void prepare_kernel_names(struct recording *recording)
{
    struct namer *namer = &recording->collector->namer;
    struct build_id id = recording->kernel.build_id.size ? recording->kernel.build_id
                                                         : build_of(recording, KERNEL_PATH);
    char notes[1024];
    size_t size = read_small_file("/sys/kernel/notes", notes, sizeof(notes));
    bool is_same =
        id.size ? memmem(notes, size, id.bytes, id.size) != NULL : is_from_here(recording);
    uint64_t start = is_same && recording->kernel.file_offset
                         ? listing_kernel_start(recording->kernel_anchor)
                         : 0;
    namer->names_kernel = start != 0;
    namer->kernel_shift = start - recording->kernel.file_offset;
}

static void name_batch(struct recording *recording)
{
    prepare_kernel_names(recording);
    collector_take(recording->collector, 0, &recording->named);
}

static void replay(void *context, const void *bytes, size_t size)
{
    struct recording *recording = context;
    struct record record;
    if (record_decode(&recording->file->layouts, bytes, size, &record) == 0)
        record_dispatch(&recording->sink, &record);
    if (recording->collector->profiles[0].pending.nodes.count > BATCH_NODES)
        name_batch(recording);
}

void recording_init(struct recording *recording, struct perf_file *file,
                    struct collector *collector)
{
    *recording = (struct recording){
        .file = file,
        .collector = collector,
        .queue = {.deliver = replay, .context = recording},
        .sink.context = recording,
        .sink.on[PERF_RECORD_MMAP] = on_mmap,
        .sink.on[PERF_RECORD_MMAP2] = on_mmap,
        .sink.on[PERF_RECORD_COMM] = on_comm,
        .sink.on[PERF_RECORD_FORK] = on_fork,
        .sink.on[PERF_RECORD_EXIT] = on_exit_record,
        .sink.on[PERF_RECORD_SAMPLE] = on_counted,
        .sink.on[PERF_RECORD_LOST] = on_counted,
        .sink.on[PERF_RECORD_LOST_SAMPLES] = on_counted,
        .sink.on[PERF_RECORD_THROTTLE] = on_counted,
        .sink.on[PERF_RECORD_UNTHROTTLE] = on_counted,
        .chosen = RECORDING_NO_EVENT,
    };
    while (collector->feeds.count <= FEED_FIRST_EVENT)
        ARRAY_PUSH(collector->feeds, (struct feed){0});
    collector->find_process = process_of;
    collector->modules.find_recorded = find_image;
    collector->context = collector->modules.context = recording;
    collector->namer.is_recording = true;
}

void recording_add(struct recording *recording, const struct record *record, struct bytes raw)
{
    if (record->type == RECORD_FINISHED_ROUND)
        queue_end_round(&recording->queue);
    else if (record->type >= RECORD_ATTR || !recording->sink.on[record->type])
        return;
    // Without a time on every record, the file's own order is the best that there is.
    else if (record->layout->has_sample_id && (record->layout->sample_type & PERF_SAMPLE_TIME))
        queue_push(&recording->queue, record->at.time_ns, raw.items, raw.count);
    else
        replay(recording, raw.items, raw.count);
}

void recording_finish(struct recording *recording)
{
    queue_finish(&recording->queue);
    name_batch(recording);
}

void recording_clear(struct recording *recording)
{
    TABLE_EACH (entry, &recording->processes)
        free_process((struct process *)entry->value);
    table_clear(&recording->processes);
    calltree_clear(&recording->named);
    ARRAY_FREE(recording->sample_counts);
}
