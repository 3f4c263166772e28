// C++ names, inlining, and threads that unwind all the time.
#include "work.h"

#include <execinfo.h>
#include <link.h>
#include <stdexcept>
#include <thread>
#include <vector>

enum class Colour {
    red,
    green
};

namespace shapes
{
template <Colour colour, typename Signature> struct Painter {
    NOINLINE void operator()(double ms) const
    {
        burn(ms + static_cast<int>(colour));
        KEEP_FRAME();
    }
};
} // namespace shapes

namespace
{
NOINLINE void hidden(double ms)
{
    burn(ms);
    KEEP_FRAME();
}

struct Widget {
    __attribute__((always_inline)) static void inner(double ms)
    {
        hot(ms);
        KEEP_FRAME();
    }
};

inline __attribute__((always_inline)) void outer(double ms)
{
    Widget::inner(ms);
}

int visit(dl_phdr_info *, size_t, void *)
{
    return 0;
}

NOINLINE void unwind_a_lot()
{
    for (double end = cpu_ms() + 100; cpu_ms() < end;) {
        void *frames[16];
        backtrace(frames, 16);
        dl_iterate_phdr(visit, nullptr);
        try {
            throw std::runtime_error("expected");
        } catch (const std::exception &) {
            spin(2000);
        }
    }
    KEEP_FRAME();
}
} // namespace

SCENARIO(names)
{
    shapes::Painter<Colour::red, void(int)>()(40);
    shapes::Painter<Colour::green, int(char, long)>()(40);
    hidden(40);
    [](double ms) NOINLINE { hot(ms), hidden(0); }(40);
    KEEP_FRAME();
}

SCENARIO(inlined)
{
    outer(100);
}

SCENARIO(throwing)
{
    std::vector<std::thread> threads(3);
    for (auto &thread : threads)
        thread = std::thread(unwind_a_lot);
    for (auto &thread : threads)
        thread.join();
}

SCENARIO_MAIN
