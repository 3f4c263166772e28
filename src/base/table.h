// base/table.h: a hash table from integers to non-zero integers. All zero is an empty table.
#pragma once
#include "base/random.h"

#include <stddef.h>

struct table_entry {
    uint64_t key;
    uint64_t value; // 0 where the entry is free
};

struct table {
    struct table_entry *entries;
    size_t mask;
    size_t count;
};

// The entry that holds `key`, or the free one that would. The table must have entries.
static inline struct table_entry *table_probe(const struct table *table, uint64_t key)
{
    size_t index = hash_mix(key) & table->mask;
    while (table->entries[index].key != key && table->entries[index].value)
        index = (index + 1) & table->mask;
    return &table->entries[index];
}

// 0 if `key` is absent.
static inline uint64_t table_get(const struct table *table, uint64_t key)
{
    return table->entries ? table_probe(table, key)->value : 0;
}

#define TABLE_EACH(entry, table)                                        \
    for (struct table_entry * (entry) = table_next(table, NULL); entry; \
         (entry) = table_next(table, entry))

// The used entry after `entry`, or the first if that is NULL.
struct table_entry *table_next(const struct table *table, struct table_entry *entry);

void table_put(struct table *table, uint64_t key, uint64_t value);
void table_remove(struct table *table, uint64_t key);
// Frees the entries and leaves an empty table.
void table_clear(struct table *table);

uint64_t hash_bytes(const void *bytes, size_t size);
