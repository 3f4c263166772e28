// The program that `make demo` profiles: it sorts numbers in one thread and counts primes in
// another.
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    NUMBERS = 3000000
};

static int compare(const void *a, const void *b)
{
    unsigned x = *(const unsigned *)a;
    unsigned y = *(const unsigned *)b;
    return (x > y) - (x < y);
}

static void *sort_numbers(void *median)
{
    static unsigned numbers[NUMBERS];
    for (unsigned i = 0; i < NUMBERS; i++)
        numbers[i] = i * 2654435761U;
    qsort(numbers, NUMBERS, sizeof(*numbers), compare);
    *(unsigned *)median = numbers[NUMBERS / 2];
    return NULL;
}

static bool is_prime(unsigned number)
{
    for (unsigned divisor = 2; divisor * divisor <= number; divisor++) {
        if (number % divisor == 0)
            return false;
    }
    return true;
}

static unsigned count_primes(void)
{
    unsigned count = 0;
    for (unsigned number = 2; number < NUMBERS; number++)
        count += is_prime(number);
    return count;
}

int main(void)
{
    pthread_t sorter;
    unsigned median;
    if (pthread_create(&sorter, NULL, sort_numbers, &median) != 0)
        return 1;
    unsigned primes = count_primes();
    pthread_join(sorter, NULL);
    printf("%u primes; the median is %u\n", primes, median);
    return 0;
}
