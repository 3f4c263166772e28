"""The figures, and the rows of their table."""

from collections.abc import Callable

from measure import SELFPROF

FIGURES: list[Callable[[], None]] = []
missed: list[str] = []


def figure(function: Callable[[], None]) -> Callable[[], None]:
    FIGURES.append(function)
    return function


def shown(value: float, digits: int) -> str:
    return f"{value:,.0f}" if value >= 10**digits else f"{value:.{digits}g}"


def report(
    title: str, unit: str, values: dict[str, float], targets: dict[str, float], digits: int = 3
) -> None:
    """`targets` has the largest allowed ratio of selfprof's value to each other one."""
    ours = values.pop(SELFPROF.name)
    others = ", ".join(f"{name} {shown(value, digits)}" for name, value in values.items())
    verdicts = []
    for name, limit in targets.items():
        if name in values:
            ratio = ours / values[name]
            verdict = "met" if ratio <= limit else "**missed**"
            verdicts.append(f"{ratio:.3g}x {name}; {limit:.3g} {verdict}")
            missed.extend([title] * (ratio > limit))
    print(f"| {title}, {unit} | {shown(ours, digits)} | {others} | {'. '.join(verdicts)} |", flush=True)


def note(title: str, value: float) -> None:
    print(f"| {title} | {shown(value, 2)} | | |", flush=True)
