#include "base/table.h"

#include "base/alloc.h"

struct table_entry *table_next(const struct table *table, struct table_entry *entry)
{
    for (entry = entry ? entry + 1 : table->entries; entry && entry <= &table->entries[table->mask];
         entry++) {
        if (entry->value)
            return entry;
    }
    return NULL;
}

static void grow(struct table *table)
{
    size_t capacity = table->entries ? 2 * (table->mask + 1) : 64;
    struct table grown = {must_alloc(capacity, sizeof(*grown.entries)), capacity - 1, table->count};
    TABLE_EACH (entry, table)
        *table_probe(&grown, entry->key) = *entry;
    free(table->entries);
    *table = grown;
}

void table_put(struct table *table, uint64_t key, uint64_t value)
{
    if (!table->entries || table->count * 8 > table->mask * 5)
        grow(table);
    struct table_entry *entry = table_probe(table, key);
    table->count += !entry->value;
    *entry = (struct table_entry){key, value};
}

void table_remove(struct table *table, uint64_t key)
{
    if (!table_get(table, key))
        return;
    size_t index = (size_t)(table_probe(table, key) - table->entries);
    table->entries[index] = (struct table_entry){0};
    table->count--;
    // The entries that follow may have been pushed past this one, so they are placed again.
    while (table->entries[index = (index + 1) & table->mask].value) {
        struct table_entry moved = table->entries[index];
        table->entries[index] = (struct table_entry){0};
        *table_probe(table, moved.key) = moved;
    }
}

void table_clear(struct table *table)
{
    free(table->entries);
    *table = (struct table){0};
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
    const uint8_t *at = bytes;
    uint64_t hash = size;
    uint64_t word;
    for (; size >= sizeof(word); at += sizeof(word), size -= sizeof(word)) {
        memcpy(&word, at, sizeof(word));
        hash = hash_mix(hash ^ word);
    }
    for (word = 1; size; size--)
        word = word << 8 | at[size - 1];
    return hash_mix(hash ^ word);
}
