#include "process/labels.h"

#include "base/macros.h"
#include "base/table.h"

#include <string.h>

static label_id add(struct labels *labels, label_id parent, const char *text, uint32_t length)
{
    // Checked first, so that the counters cannot wrap around.
    if (labels->count >= LABEL_MAX_COUNT || labels->text_bytes >= sizeof(labels->text))
        return LABEL_OVERFLOW;
    uint32_t text_at = atomic_fetch_add(&labels->text_bytes, length);
    uint32_t index = labels->count++;
    if (index >= LABEL_MAX_COUNT || text_at + length > sizeof(labels->text))
        return LABEL_OVERFLOW;
    memcpy(labels->text + text_at, text, length);
    labels->all[index] = (struct label){parent, text_at, length};
    return LABEL_FIRST + index;
}

label_id labels_intern(struct labels *labels, label_id parent, const char *key, const char *value)
{
    char text[LABEL_MAX_TEXT_BYTES];
    char *end = mempcpy(text, key, strnlen(key, sizeof(text) / 2));
    *end++ = '=';
    end = mempcpy(end, value, strnlen(value, (size_t)(text + sizeof(text) - end)));
    uint32_t length = (uint32_t)(end - text);

    for (uint64_t hash = hash_bytes(text, length) + hash_mix(parent);; hash++) {
        _Atomic(label_id) *place = &labels->by_hash[hash % COUNT_OF(labels->by_hash)];
        label_id id = *place;
        if (!id) {
            label_id added = add(labels, parent, text, length);
            if (added == LABEL_OVERFLOW || atomic_compare_exchange_strong(place, &id, added))
                return added;
        }
        const struct label *label = &labels->all[id - LABEL_FIRST];
        if (label->parent == parent && label->length == length &&
            memcmp(labels->text + label->text_at, text, length) == 0)
            return id;
    }
}

const struct label *labels_get(const struct labels *labels, uint64_t id)
{
    return id - LABEL_FIRST < MIN(labels->count, LABEL_MAX_COUNT) ? &labels->all[id - LABEL_FIRST]
                                                                  : NULL;
}
