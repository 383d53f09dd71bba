"""Run every benchmark, or the named ones, and print a Markdown table."""

import importlib
import pkgutil
import sys

import benchmarks

NOT_BENCHMARKS = {"__main__", "programs", "rows", "virtual"}


def main() -> None:
    found = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    print("| Work | gfxmatrix | Compared with | Ratio | Goal | Met |\n" + "| --- " * 6 + "|")
    for name in sys.argv[1:] or sorted(set(found) - NOT_BENCHMARKS):
        for row in importlib.import_module(f"benchmarks.{name}").measure():
            print(
                f"| {row.work} | {row.ours:.3g} {row.unit} "
                f"| {row.against}: {row.theirs:.3g} {row.unit} | {row.ratio:.2f}× "
                f"| {row.goal:.3g}× | {'yes' if row.ratio >= row.goal else '**no**'} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
