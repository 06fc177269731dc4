"""How each feature's time and memory grow with ten times the rows."""

import warnings

from benchmarks.measure import Table, measure
from benchmarks.wide import FEATURES, Case, Data

# Both sizes are past the last row count at which a method changes.
ROWS = 5_500
# These features need time in proportion to the rows, and the others to their square.
LINEAR = ("k(X, Z)", "Nyström", "Features", "Vecchia", "save")
# At one ridge, more rows need more iterations, and they leave the cache.
ALLOWANCE = 2


def side(name, n):
    warnings.simplefilter("ignore")
    job, data = FEATURES[name].ours, Data(Case(n), 1)
    job(Data(Case(ROWS), 0))
    return lambda: job(data), lambda _: None


def run(data):
    sizes = ROWS, 10 * ROWS
    table = Table("Ten times the rows", "feature", "needs", *(f"{n:,} rows" for n in sizes), "time")
    excess, memory = {}, {}
    for name in FEATURES:
        if name.startswith("`representer"):  # its memory is another process's; see `command`
            continue
        power = 1 if any(word in name for word in LINEAR) else 2
        few, many = (measure(side, name=name, n=n) for n in sizes)
        growth = many.seconds / few.seconds
        table.row(name, "n" + "²" * (power - 1), few, many, f"{growth:.0f}×")
        excess[name], memory[name] = growth / 10**power, many.gigabytes / few.gigabytes
    for what, found, most in ("time beyond the need", excess, ALLOWANCE), ("memory", memory, 10):
        worst = max(found, key=found.get)
        table.target(f"the greatest growth of {what} ({worst})", found[worst], most=most)
    table.close()
