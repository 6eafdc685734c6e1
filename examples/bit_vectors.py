"""Actions that are vectors of bits: learn to set five switches from one reward for all of them.

The simulated machine shows four status lamps and runs only if every switch is right. Nobody says
which switch was wrong, so 31 of the 32 actions fail alike.
"""

import rulebandit as rb

LAMPS = ["hot", "jammed", "empty", "night"]
SWITCHES = ["fan", "motor", "feeder", "light", "alarm"]


def lamps(random):
    return {name: random.random() < 0.5 for name in LAMPS}


def runs(context, switches, random):
    hot, jammed, empty, night = (context[name] for name in LAMPS)
    return float(switches == (hot, not jammed, empty and not jammed, night, hot and jammed))


machine = rb.worlds.Function(rb.Bits(len(SWITCHES)), lamps, runs)
network = rb.CRBP(machine.actions, seed=0, hidden=0, reward_rate=1.0)
run = rb.simulate(network, machine, steps=5_000, seed=0, block=1_000)
for step, share in zip(run.ends, run.rewards, strict=True):
    print(f"up to step {step:,}: the machine ran {share:.0%} of the time")

situation = {"hot": True, "jammed": True, "empty": False, "night": False}
turned_on = [name for name, on in zip(SWITCHES, network.best(situation), strict=True) if on]
print("hot and jammed: turn on", " and ".join(turned_on))

# A table must meet every input; the network generalises, and wins as the vectors grow.
solve = rb.experiments.TimeToSolution()
for n in (4, 6, 8):
    world = rb.worlds.Copy(n)
    learners = rb.TableLookup(world.actions, seed=0), rb.CRBP(world.actions, seed=0, hidden=0)
    table, crbp = (solve(learner, world, seed=0)["time"] for learner in learners)
    print(f"copying {n} bits: the table needs {table:,} trials, CRBP {crbp:,}")
