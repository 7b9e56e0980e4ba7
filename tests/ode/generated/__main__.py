"""Compare the package's reports with exact answers, on generated ODE models.

python -m tests.ode.generated 1000 2000   runs 2,000 seeds from 1000 on
python -m tests.ode.generated 1234        prints one case as a program, with its truth and findings
"""

import argparse
import sys
import textwrap
import time
from collections import defaultdict

from tests.ode.generated.curves import NoTruth
from tests.ode.generated.hunt import DRAWS, Trial
from tests.ode.generated.script import describe


def show(seed):
    trial = Trial(seed)
    print(f"# {describe(trial.case)}\n{trial.program}")
    print(f"report = ppc.check(model, checks, draws={DRAWS}, random_seed={seed})\nprint(report)\n")
    print(
        "# Before scaling: each bound, and the limits of the true value in each row of the table."
    )
    for index, question in enumerate(trial.questions):
        for courses in trial.courses:
            limits = ("[{:.6g}, {:.6g}]".format(*question.limits(course)) for course in courses)
            print(f"# q{index} {question.bound:.6g}:", *limits)
    findings = trial.findings()
    print(textwrap.indent(str(trial.report), "# "))
    for finding in findings:
        print("# {}: {}".format(*finding))
    return bool(findings)


def hunt(seeds, only_events):
    found, seconds, skipped = defaultdict(list), {}, []
    for seed in seeds:
        started = time.process_time()
        try:
            trial = Trial(seed)
            if only_events and not trial.case.has_events:
                continue
            findings = trial.findings()
        except NoTruth:
            skipped.append(seed)
            continue
        by_kind = defaultdict(list)
        for kind, detail in findings:
            by_kind[kind].append(detail)
        for kind, (first, *others) in by_kind.items():
            more = f" (and {len(others)} more)" if others else ""
            print(f"{seed} {kind}: {first}{more} | {describe(trial.case)}", flush=True)
            found[kind].append(seed)
        seconds[seed] = time.process_time() - started
    slowest = sorted(seconds, key=seconds.get, reverse=True)[:5]
    print(f"{len(seconds)} cases in {sum(seconds.values()):.0f} s of CPU. Slowest:", end=" ")
    print(", ".join(f"{seed} ({seconds[seed]:.1f} s)" for seed in slowest))
    print(f"{len(skipped)} skipped for want of an exact answer", *skipped, sep=", ")
    for kind, where in found.items():
        print(f"{kind} in {len(where)}:", *where)
    if not found:
        print("No findings.")
    return bool(found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", help="how many seeds to run")
    parser.add_argument("--events", action="store_true", help="skip the cases without events")
    first, count, events = vars(parser.parse_args()).values()
    sys.exit(show(first) if count is None else hunt(range(first, first + count), events))
