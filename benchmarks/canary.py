"""Timely and wrong decisions of the canary: `python -m benchmarks.canary`.

Sessions are drawn from the 1,393 real ones, and a known harm is planted in the candidate: spread over all
signals or in one, and reply by reply or throughout a few sessions. The margin is 2 points, with a look after
every 50 sessions. The boundary was tuned on these outcomes, and the allowance for rare events on the worlds
with pass rates.
"""

import zlib

import numpy as np

from benchmarks import calibration, telling
from benchmarks.rollouts import MARGIN, checked, crowd, first_decision, regulars, resampled, rollout, support
from benchmarks.shared import need
from fieldlift.stats import analyse, canary

BATCH = 50
SESSIONS = 16_000
RUINED = "spread by session"
PLANTS = ("spread", "on_course", "praise", "bash", "on_course by session", RUINED)


def wrong(world, runs, harm, batch=BATCH, seed=0, **design):
    """The share of runs that ever promote a harmful candidate, or ever roll back an equal one.

    A run goes on after the right decision, so this counts more errors than a real rollout would make.
    """
    rng, error = np.random.default_rng(seed), "promote" if harm else "rollback"
    runs = (rollout(world, rng, SESSIONS, harm, **design) for _ in range(runs))
    return np.mean([first_decision(run, batch, [error])[0] == error for run in runs])


def timely(world, runs, harm, sessions, batch=BATCH, seed=0, **design):
    """The share of runs whose first decision is right and comes within `sessions`, and its median time."""
    rng = np.random.default_rng(seed)
    found = [first_decision(rollout(world, rng, sessions, harm, **design), batch) for _ in range(runs)]
    times = np.array(
        [n if decision == ("rollback" if harm else "promote") else np.inf for decision, n in found]
    )
    return np.mean(times <= sessions), np.median(times)


def real():
    need(calibration.DATA)
    return calibration.load()


def timing(name, world, runs, harm, sessions, target=0, **design):
    """A row of the table, and whether it meets its target."""
    share, median = timely(world, runs, harm, sessions, seed=zlib.crc32(name.encode()), **design)
    right = telling.marked(f"{share:.1%}", share >= target)
    usual = f"{median:,.0f}" if median < np.inf else "Later"
    return [name, f"{sessions:,}", right, f"{target:.0%}" if target else "", usual], share >= target


def erring(name, world, runs, plants=("spread",), drift=0.0, **design):
    """Drift runs the way that would mislead: upward for a worse candidate, downward for an equal one."""
    common = {"seed": zlib.crc32(name.encode()), **design}
    promoted = max(wrong(world, runs, MARGIN, where=plant, drift=-drift, **common) for plant in plants)
    return name, promoted, wrong(world, runs, 0, drift=drift, **common)


def tell_timings(found):
    telling.table(
        ["Candidate", "Within sessions", "Right decision", "Target", "Median sessions"],
        [row for row, _ in found],
    )


def tell_errors(what, found):
    rows = [
        [name, *(telling.marked(f"{share:.1%}", share <= 0.05) for share in shares)]
        for name, *shares in found
    ]
    telling.table(["World", "Worse by the margin, promoted", "Equal, rolled back"], rows)
    worst = max(max(shares) for _, *shares in found)
    yield f"Wrong decisions {what}, at worst", f"{worst:.1%}", "At most 5%", worst <= 0.05


def speed(runs):
    """At 50:50. Harm that ruins whole sessions (everything fails in 15% of them) makes the headline far
    noisier.
    """
    world, runs = resampled(real()), runs * 3 // 2
    found = [timing("equal promoted", world, runs, 0, 1500, 0.8)]
    found += [
        timing(f"10 points worse ({p}) rolled back", world, runs, 0.1, 200, 0.95, where=p) for p in PLANTS
    ]
    found.append(timing("  the same, at 600 sessions", world, runs, 0.1, 600, batch=600, where=RUINED))
    found.append(timing("40 points worse rolled back, a look every 10", world, runs, 0.4, 100, batch=10))
    tell_timings(found)
    rng = np.random.default_rng(0)
    boards = (analyse(rollout(world, rng, 200, 0.1, RUINED).sample(200)) for _ in range(runs))
    share = np.mean([board.groups[0].pairs[0].separated for board in boards])
    telling.say(
        f"Even one look at the board after 200 such sessions separates the pair in only {share:.0%} of runs."
    )
    timed = [met for row, met in found if row[3]]
    yield "Kinds of candidate decided in time", f"{sum(timed)} of {len(timed)}", "All", all(timed)


def errors(runs):
    """Wrong decisions are counted up to 16,000 sessions, and a run goes on after a right one. Of several
    plants, the worst is given. For 200 runs the standard error is about 1.2 points. A reactive ramp follows
    the results.
    """
    world, plants = resampled(real()), ("spread", RUINED)
    found = [
        erring("50:50", world, runs, (*PLANTS, "even")),
        erring("95:5", world, runs, plants, weights=0.05),
        erring("ramp and drift", world, runs, plants, 0.1, weights="ramp"),
        erring("reactive ramp and drift", world, runs, plants, 0.1, weights="reactive"),
    ]
    yield from tell_errors("on real outcomes", found)


def users(runs):
    """With users as the unit, decisions are far slower."""
    sample, runs, found = real(), runs // 2, []
    worlds = {"38 real users": resampled(sample), "300 users": crowd(sample, 300)}
    for name, world in worlds.items():
        found.append(erring(f"{name}, 50:50", world, runs, [RUINED], by_user=True))
        ramped = f"{name}, reactive ramp and drift"
        found.append(erring(ramped, world, runs, [RUINED], 0.1, weights="reactive", by_user=True))
    yield from tell_errors("by user", found)
    found = [
        timing("300 users, equal promoted", worlds["300 users"], runs, 0, SESSIONS, batch=1000, by_user=True)
    ]
    for name, world in worlds.items():
        found.append(
            timing(f"{name}, 10 points worse rolled back", world, runs, 0.1, 2000, batch=200, by_user=True)
        )
    tell_timings(found)


def synthetic(runs):
    """Made-up worlds, most with only a pass or a fail."""
    found = [erring(f"{rate:.0%} pass, 50:50", checked(rate), runs) for rate in (1.0, 0.99, 0.7)]
    found += [
        erring("99% pass, 95:5", checked(0.99), runs, weights=0.05),
        erring("90% pass, a look every 10", checked(0.9), runs, batch=10),
        erring("90% pass, reactive ramp and drift", checked(0.9), runs, drift=0.1, weights="reactive"),
        erring("60 regulars, by user", regulars, runs, by_user=True),
        erring("support chats, reactive ramp and drift", support, runs, [RUINED], 0.1, weights="reactive"),
    ]
    yield from tell_errors("in made-up worlds", found)


def guards(runs):
    """An equal candidate whose long-tailed cost is exactly at its limit. The looks grow by half each time."""
    world, rng = resampled(real()), np.random.default_rng(0)
    seen, kept = [], []
    for _ in range(runs):
        run = rollout(world, rng, SESSIONS // 2)
        cost = rng.lognormal(0, 1.5, len(run.treated)) * np.where(run.treated, 1.25, 1)
        looks = (50 * 1.5 ** np.arange(13)).astype(int)
        found = [canary(run.sample(n), "old", "new", cost=cost[:n], cost_limit=1.25) for n in looks]
        ratios = [effect for each in found if (effect := each.guardrails[-1].effect)]
        misses = any(ratio.high < 1.25 for ratio in ratios), any(ratio.low > 1.25 for ratio in ratios)
        seen.append([*misses, not all(each.ratio_ok for each in found)])
        if (forecast := run.decide(300).remaining) and forecast < SESSIONS // 2:
            kept.append(first_decision(run, BATCH)[1] <= 300 + forecast)
    under, over, mismatch = np.mean(seen, axis=0)
    telling.say(f"{np.mean(kept):.0%} of runs were decided within the forecast made at 300 sessions.")
    yield "Cost bounds ever below the true ratio", f"{under:.1%}", "At most 5%", under <= 0.05
    yield "Cost bounds ever above it", f"{over:.1%}", "At most 5%", over <= 0.05
    yield "False sample-ratio alarms", f"{mismatch:.1%}", "At most 1%", mismatch <= 0.01


if __name__ == "__main__":
    telling.run(__doc__, [speed, errors, users, synthetic, guards], runs=200)
