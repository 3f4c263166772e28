// The layouts are those of linux/perf_event.h and of perf's perf.data-file-format.txt.
#include "record/fields.h"

#define TO(member) .to = offsetof(struct record, member)
#define FIELD(text, type, width, ...)                                      \
    {                                                                      \
        .name = (text), .kind = FIELD_##type, .size = (width), __VA_ARGS__ \
    }
#define U16(name, ...) FIELD(name, DECIMAL, 2, __VA_ARGS__)
#define U32(name, ...) FIELD(name, DECIMAL, 4, __VA_ARGS__)
#define U64(name, ...) FIELD(name, DECIMAL, 8, __VA_ARGS__)
#define PID(name, ...) FIELD(name, SIGNED, 4, __VA_ARGS__)
#define HEX(name, ...) FIELD(name, HEX, 8, __VA_ARGS__)
#define TEXT(name, ...) FIELD(name, TEXT, 0, __VA_ARGS__)
#define REST(name) FIELD(name, BYTES, 0, TO(note.rest))
#define WHEN(bit) .when = PERF_SAMPLE_##bit

#define TYPE(text, ...)              \
    {                                \
        text, (const struct field[]) \
        {                            \
            __VA_ARGS__,             \
            {                        \
                0                    \
            }                        \
        }                            \
    }
#define KERNEL(name, ...) [PERF_RECORD_##name] = TYPE(#name, __VA_ARGS__)
#define TOOL(name, ...) [RECORD_##name] = TYPE(#name, __VA_ARGS__)

#define WHO_AND_WHEN                                                      \
    PID("pid", TO(at.pid), WHEN(TID)), PID("tid", TO(at.tid), WHEN(TID)), \
        U64("time", TO(at.time_ns), WHEN(TIME))
#define WHICH_EVENT                                                                      \
    U64("id", TO(at.id), WHEN(ID)), U64("stream_id", TO(at.stream_id), WHEN(STREAM_ID)), \
        U32("cpu", TO(at.cpu), WHEN(CPU)), U32(NULL, WHEN(CPU))
#define IDENTIFIER U64("id", TO(at.id), WHEN(IDENTIFIER))

#define TASK PID("pid", TO(task.pid)), PID("tid", TO(task.tid))
#define FAMILY                                                                            \
    PID("pid", TO(task.pid)), PID("ppid", TO(task.parent_pid)), PID("tid", TO(task.tid)), \
        PID("ptid", TO(task.parent_tid)), U64("time")
#define RANGE                                                          \
    PID("pid", TO(mmap.pid)), PID("tid"), HEX("addr", TO(mmap.start)), \
        HEX("len", TO(mmap.length)), HEX("pgoff", TO(mmap.file_offset))
#define THROTTLING \
    U64("time", TO(at.time_ns)), U64("id", TO(at.id)), U64("stream_id", TO(at.stream_id))

const struct field SAMPLE_ID_FIELDS[] = {WHO_AND_WHEN, WHICH_EVENT, IDENTIFIER, {0}};

const struct field IDENTITY_FIELDS[2][5] = {
    {U32("maj"), U32("min"), U64("ino", TO(mmap.inode)), U64("ino_generation")},
    {FIELD(NULL, DECIMAL, 1, TO(mmap.build_id.size)), FIELD(NULL, BYTES, 3),
     FIELD("build_id", BUILD_ID, 0)},
};

const struct record_type RECORD_TYPE_TABLE[RECORD_TYPES] = {
    KERNEL(
        SAMPLE, IDENTIFIER, HEX("ip", TO(sample.ip), WHEN(IP)), WHO_AND_WHEN,
        HEX("addr", TO(sample.data_address), WHEN(ADDR)), WHICH_EVENT,
        U64("period", TO(sample.period), WHEN(PERIOD)), FIELD("read", COUNTS, 0, WHEN(READ)),
        FIELD("callchain", LIST, 1, TO(sample.chain), WHEN(CALLCHAIN)),
        FIELD("raw", BLOB, 4, WHEN(RAW)),
        FIELD("branch_stack", BRANCHES, 0, TO(sample.branches), WHEN(BRANCH_STACK)),
        FIELD("regs_user", USER_REGISTERS, 0, TO(sample.registers), WHEN(REGS_USER)),
        FIELD("stack_user", STACK, 0, TO(sample.stack), WHEN(STACK_USER)),
        HEX("weight", WHEN(WEIGHT_TYPE)), HEX("data_src", WHEN(DATA_SRC)),
        HEX("transaction", WHEN(TRANSACTION)),
        FIELD("regs_intr", INTERRUPT_REGISTERS, 0, TO(sample.interrupt_registers), WHEN(REGS_INTR)),
        HEX("phys_addr", WHEN(PHYS_ADDR)), U64("cgroup", WHEN(CGROUP)),
        U64("data_page_size", WHEN(DATA_PAGE_SIZE)), U64("code_page_size", WHEN(CODE_PAGE_SIZE)),
        FIELD("aux", BLOB, 8, WHEN(AUX))),
    KERNEL(MMAP, RANGE, TEXT("filename", TO(mmap.path))),
    KERNEL(MMAP2, RANGE, FIELD(NULL, IDENTITY, 0), U32("prot"), U32("flags"),
           TEXT("filename", TO(mmap.path))),
    KERNEL(COMM, TASK, TEXT("comm", TO(task.name))),
    KERNEL(FORK, FAMILY),
    KERNEL(EXIT, FAMILY),
    KERNEL(READ, TASK, FIELD("values", COUNTS, 0, TO(task.counts))),
    KERNEL(LOST, U64("id", TO(at.id)), U64("lost", TO(lost))),
    KERNEL(LOST_SAMPLES, U64("lost", TO(lost))),
    KERNEL(THROTTLE, THROTTLING),
    KERNEL(UNTHROTTLE, THROTTLING),
    KERNEL(SWITCH, {0}),
    KERNEL(SWITCH_CPU_WIDE, PID("next_prev_pid"), PID("next_prev_tid")),
    KERNEL(NAMESPACES, TASK, FIELD("dev_inode", LIST, 2)),
    KERNEL(AUX, HEX("aux_offset"), HEX("aux_size"), HEX("flags")),
    KERNEL(ITRACE_START, TASK),
    KERNEL(KSYMBOL, HEX("addr"), U32("len"), U16("ksym_type"), U16("flags"), TEXT("name")),
    KERNEL(BPF_EVENT, U16("type"), U16("flags"), U32("prog_id"), FIELD("tag", BYTES, 8)),
    KERNEL(CGROUP, U64("cgroup"), TEXT("path")),
    KERNEL(TEXT_POKE, HEX("addr"), U16("old_len"), U16("new_len")),
    KERNEL(AUX_OUTPUT_HW_ID, HEX("hw_id")),

    TOOL(ATTR, REST("attr")),
    TOOL(EVENT_TYPE, U64("config", TO(note.id)), TEXT("name", TO(note.text))),
    TOOL(TRACING_DATA, U32("size", TO(note.payload_bytes))),
    TOOL(BUILD_ID, PID("pid", TO(mmap.pid)), FIELD("build_id", BUILD_ID, 4),
         TEXT("filename", TO(mmap.path))),
    TOOL(FINISHED_ROUND, {0}),
    TOOL(ID_INDEX, FIELD("id_idx_cpu_tid", LIST, 4)),
    TOOL(AUXTRACE_INFO, U32("type"), U32(NULL), FIELD("priv", WORDS, 0)),
    TOOL(AUXTRACE, U64("size", TO(note.payload_bytes)), HEX("offset"), HEX("reference"), U32("idx"),
         PID("tid"), PID("cpu")),
    TOOL(AUXTRACE_ERROR, U32("type"), U32("code"), PID("cpu"), PID("pid"), PID("tid"), U32("fmt"),
         HEX("ip"), REST("message")),
    TOOL(THREAD_MAP, U64("nr"), REST("pid_comm")),
    TOOL(CPU_MAP, U16("type"), REST("cpus")),
    TOOL(STAT_CONFIG, FIELD("tag_value", LIST, 2)),
    TOOL(STAT, U64("id"), PID("cpu"), PID("thread"), U64("value"), U64("enabled"), U64("running")),
    TOOL(STAT_ROUND, U64("type"), U64("time")),
    TOOL(EVENT_UPDATE, U64("type", TO(note.kind)), U64("id", TO(note.id)), REST("data")),
    TOOL(TIME_CONV, U64("time_shift"), U64("time_mult"), U64("time_zero")),
    TOOL(FEATURE, U64("feature", TO(note.kind)), REST("data")),
    TOOL(COMPRESSED, REST("data")),
    TOOL(FINISHED_INIT, {0}),
    TOOL(COMPRESSED2, FIELD("data", BLOB, 8, TO(note.rest))),
};

const char *record_type_name(uint32_t type)
{
    return type < RECORD_TYPES ? RECORD_TYPE_TABLE[type].name : NULL;
}
