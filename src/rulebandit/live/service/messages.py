"""The bodies of requests and responses, which also make up the OpenAPI description."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema

from rulebandit.core.actions import MAX_ACTIONS
from rulebandit.live.contexts import MAX_COLUMNS, MAX_NAME_LENGTH
from rulebandit.live.decider import ID
from rulebandit.live.journal import Outcome
from rulebandit.tables.candidates import MAX_CANDIDATES
from rulebandit.tables.schema import MAX_LEVEL_LENGTH

MAX_BATCH = 1_000

# The journal checks these three and the number of candidates, in its own words. Here they
# are only described.
_CELL = {"type": ["string", "number", "boolean", "null"], "maxLength": MAX_LEVEL_LENGTH}
Context = Annotated[
    dict[str, Any],
    WithJsonSchema({"type": "object", "additionalProperties": _CELL, "maxProperties": MAX_COLUMNS}),
]
Action = Annotated[
    Any, WithJsonSchema({"type": ["string", "number", "boolean"], "maxLength": MAX_NAME_LENGTH})
]
Id = Annotated[str, WithJsonSchema({"type": "string", "pattern": f"^{ID.pattern}$"})]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class NewDecision(Body):
    context: Context = Field(max_length=MAX_COLUMNS, examples=[{"device": "mobile", "age": 27}])
    allowed: list[Action] | None = Field(
        None, min_length=1, max_length=MAX_ACTIONS, description="Choose only among these actions."
    )
    candidates: Annotated[list[Context], Field(fail_fast=True)] | None = Field(
        None,
        description="For a journal with no actions: what to choose among, each with its attributes "
        "and perhaps an `id`.",
        json_schema_extra={"minItems": 1, "maxItems": MAX_CANDIDATES},
    )
    id: Id | None = Field(None, description="An id of your own, which makes a retry harmless.")


class NewDecisions(Body):
    decisions: list[NewDecision] = Field(max_length=MAX_BATCH, fail_fast=True)


class NewReward(Body):
    reward: Annotated[Any, WithJsonSchema({"type": ["number", "boolean"]})] = Field(examples=[1])


class NewRewardFor(NewReward):
    id: str


class NewRewards(Body):
    rewards: list[NewRewardFor] = Field(max_length=MAX_BATCH, fail_fast=True)


class NewAction(Body):
    action: Action = Field(examples=["gift"])


class Decision(BaseModel):
    id: str
    action: Action | Context = Field(description="An action, or a candidate as it was sent.")
    probability: float
    position: int | None = Field(None, description="Of the candidate in its list, from 0.")


class Decisions(BaseModel):
    decisions: list[Decision]


class Result(BaseModel):
    result: Outcome


class Results(BaseModel):
    results: list[Outcome]


class Actions(BaseModel):
    actions: list[Action]


class Status(BaseModel):
    actions: list[Action] | None = Field(description="Null if each request brings candidates.")
    decisions: int
    waiting: int = Field(description="Decisions whose reward, or an earlier one's, is still due.")
    queued: int = Field(description="Decisions that are ready to be learned.")
    learned: int
    wait: float
    default_reward: float = Field(description="What a decision gets if its wait ends now.")
    explore: float
    misfits: dict[str, int] = Field(
        description="For each column, the cells of another type, which were treated as missing."
    )


class Health(BaseModel):
    status: Literal["ok"]


class Refusal(BaseModel):
    detail: str
