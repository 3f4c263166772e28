// Two seconds of heavily inlined C++. The benchmark links it with many more copies of its DWARF.
#include <ctime>
#include <map>
#include <regex>
#include <string>

static long thread_seconds()
{
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec;
}

int main()
{
    std::map<std::string, int> seen;
    for (int i = 0; thread_seconds() < 2; i++) {
        std::regex pattern("(a|b)+[0-9]{" + std::to_string(i % 5 + 1) + "}");
        for (int j = 0; j < 50; j++) {
            std::string text = "abab" + std::to_string(i * j % 5000);
            seen[text] += std::regex_match(text, pattern);
        }
    }
    return seen.empty();
}
