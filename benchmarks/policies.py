"""How much reward do short policies give up, against the full model and against decision trees?

RuleBandit learns from reward on four fifths of a table's rows, and everything is scored on the
rest. The trees summarise the same model on the same rows. One has as many leaves as the policy has
lines; the other has as many splits as the policy has bounds and listed categories.

    python benchmarks/policies.py --data FOLDER
"""

import argparse
import time
from pathlib import Path

import numpy as np
import polars as pl
import tasks
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import rulebandit as rb

COLUMNS = (
    "rules", "conditions", "model", "policy", "given up", "tree, same leaves", "tree, same splits",
    "seconds",
)  # fmt: skip


def candidate_trees(x, values, leaves):
    """Trees of at most so many leaves, each grown best first, or grown large and pruned back."""
    for kind, target in [
        (DecisionTreeClassifier, values.argmax(1)),
        (DecisionTreeRegressor, values),
    ]:
        yield kind(max_leaf_nodes=leaves, random_state=0).fit(x, target)
        large = kind(max_leaf_nodes=4 * leaves, random_state=0)
        for alpha in large.cost_complexity_pruning_path(x, target).ccp_alphas[leaves::2]:
            if large.set_params(ccp_alpha=max(alpha, 0)).fit(x, target).get_n_leaves() <= leaves:
                yield large
                break


def tree_actions(x, values, leaves, unseen):
    """The actions for `unseen` rows of the tree that keeps most of the model's value."""
    best, actions = -np.inf, np.full(len(unseen), values.sum(0).argmax())
    for tree in candidate_trees(x, values, leaves) if leaves > 1 else ():
        sums = np.zeros((tree.tree_.node_count, values.shape[1]))
        np.add.at(sums, tree.apply(x), values)
        if sums.max(1).sum() > best:
            best, actions = sums.max(1).sum(), sums.argmax(1)[tree.apply(unseen)]
    return actions


def comparisons(condition):
    listed = (len(value) if isinstance(value, tuple) else 1 for _, value in condition.tests)
    return max(sum(listed), 1) + (
        condition.missing != condition.excludes and not condition.only_missing
    )


def measure(task, seed):
    cut = task.steps * 4 // 5
    seen, unseen = task.contexts[:cut], task.contexts[cut:]
    agent = rb.RuleBandit(range(task.actions), seed=seed)
    for context, rewards in zip(seen.iter_rows(named=True), task.rewards, strict=False):
        action = agent.act(context).action
        agent.learn(context, action, rewards[action])
    agent.policy()  # compiles
    start = time.process_time()
    policy = agent.policy()
    seconds = time.process_time() - start

    def reward(actions):
        return task.means[np.arange(cut, task.steps), actions.astype(int)].mean()

    conditions = [condition for rule in policy.rules for condition in rule.conditions]
    x = task.contexts.to_dummies(pl.selectors.string()).cast(pl.Float32).to_numpy()
    sizes = len(policy.rules) + 1, sum(map(comparisons, conditions)) + 1
    trees = [reward(tree_actions(x[:cut], agent.expected(seen), n, x[cut:])) for n in sizes]
    model, own = reward(agent.best_many(unseen)), reward(policy.apply(unseen))
    return len(policy.rules), len(conditions), model, own, model - own, *trees, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="holds NAME.csv.gz for each table")
    parser.add_argument("--tasks", nargs="+", default=tasks.TABLES)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()

    def show(name, figures):
        digits = 1, 1, 3, 3, 3, 3, 3, 2
        cells = (f"{figure:z.{n}f}" for figure, n in zip(figures, digits, strict=True))
        print("|", " | ".join([name, *cells]), "|", flush=True)

    print("|", " | ".join(["table", *COLUMNS]), "|\n|---|" + "--:|" * len(COLUMNS))
    means = []
    for name in options.tasks:
        runs = [
            measure(tasks.make(name, seed, options.data), seed) for seed in range(options.seeds)
        ]
        means.append(np.mean(runs, axis=0))
        show(name, means[-1])
    show("mean", np.mean(means, axis=0))


if __name__ == "__main__":
    main()
