"""Times the workers in shuffled turns on one core. Usage: run.py ROUNDS WORKER..."""

import sys

from harness import Worker, medians_in_turns, passes_for, use_one_core

STATES = 1000


def main() -> None:
    use_one_core()
    workers = [Worker([sys.executable, path] if path.endswith(".py") else [path]) for path in sys.argv[2:]]
    cases = {case: worker for worker in workers for case in worker.reports}
    jobs = {
        case: (worker, case, passes_for(worker.sample(case, 1), STATES)) for case, worker in cases.items()
    }
    medians = medians_in_turns(jobs, int(sys.argv[1]))
    for worker in workers:
        worker.process.communicate()

    print(f"{'case':26}{'median ns':>11}{'x native':>10}{'x outweigh':>12}{'agree':>7}")
    for case in sorted(medians, key=medians.__getitem__):
        ratios = f"{medians[case] / medians['native']:10.1f}{medians[case] / medians['outweigh']:12.1f}"
        print(f"{case:26}{medians[case]:11.1f}{ratios}{cases[case].reports[case]:>7}")
    if any(worker.reports[case] not in ("-", str(STATES)) for case, worker in cases.items()):
        sys.exit("an engine disagrees with the reference")


main()
