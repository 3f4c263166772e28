// Prints the microseconds that a thousand copies of a shared_ptr take.
#include <chrono>
#include <cstdio>
#include <memory>

int main()
{
    const int rounds = 100000;
    auto original = std::make_shared<int>(0);
    auto start = std::chrono::steady_clock::now();
    for (long i = 0; i < rounds * 1000L; i++) {
        std::shared_ptr<int> copy = original; // NOLINT(performance-unnecessary-copy-initialization)
        __asm__ volatile("" ::"r"(&copy) : "memory");
    }
    std::chrono::duration<double, std::micro> spent = std::chrono::steady_clock::now() - start;
    std::printf("%f\n", spent.count() / rounds);
}
