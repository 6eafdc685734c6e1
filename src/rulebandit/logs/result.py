"""What `learn_from_log` and `evaluate` return."""

from dataclasses import asdict, dataclass, field
from typing import Any

from rulebandit.learners.base import Learner
from rulebandit.logs.estimation.space import Rules
from rulebandit.logs.verdict.findings import Findings
from rulebandit.logs.verdict.sentences import conditional_rules, sentences, summary


@dataclass(frozen=True, repr=False)
class Result(Findings):
    """The findings, in words as well, and the agent that has studied the log."""

    agent: Learner | None = field(default=None, compare=False)

    @property
    def verdict(self) -> list[str]:
        """The answer in sentences, of which the first can stand alone."""
        return sentences(self)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the agent, as plain values for JSON."""
        trial = {"value": self.trial.value, "rules": self.trial.rules}
        in_use = self.policy is self.trial.policy
        fields = vars(self) | {
            "verdict": self.verdict,
            "policy": self.policy.to_dict() if isinstance(self.policy, Rules) else None,
            "rules": conditional_rules(self) if in_use else [],
            "trial": trial,
        }
        return {name: _plain(value) for name, value in fields.items() if name != "agent"}

    def __repr__(self) -> str:
        return summary(self)


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif hasattr(value, "__dataclass_fields__"):
        value = asdict(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else value
