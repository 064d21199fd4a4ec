"""A run's time limit, which covers its validation too."""

from dataclasses import dataclass

VALIDATION_SHARE = 0.25
# A forward pass is about a third of a step. Erring high keeps a run inside its limit.
FORWARD_SHARE = 0.5


@dataclass
class Budget:
    """All times are in seconds, summed over every sitting of the run."""

    limit: float
    validation_size: float
    """The validation cases, counted in training batches."""
    spent: float = 0.0
    steps: int = 0
    validating: float = 0.0
    longest_validation: float | None = None

    def add_step(self, now: float) -> None:
        self.spent, self.steps = now, self.steps + 1

    def add_validation(self, now: float) -> None:
        took, self.spent = now - self.spent, now
        self.validating += took
        self.longest_validation = max(took, self.longest_validation or 0)

    @property
    def step_cost(self) -> float:
        return (self.spent - self.validating) / max(self.steps, 1)

    @property
    def validation_cost(self) -> float:
        if self.longest_validation is None:
            return FORWARD_SHARE * self.step_cost * self.validation_size
        return self.longest_validation

    @property
    def can_validate(self) -> bool:
        """After one validation the last is owed whatever it costs, or stale weights would be kept."""
        return self.longest_validation is not None or self.validation_cost <= VALIDATION_SHARE * self.limit

    @property
    def deadline(self) -> float:
        """When steps must end, to leave time for the last validation."""
        return self.limit - self.validation_cost * self.can_validate

    @property
    def progress(self) -> float:
        return self.spent / self.deadline if self.spent < self.deadline else 1.0

    @property
    def exhausted(self) -> bool:
        return self.spent + self.step_cost > self.deadline

    @property
    def should_end_with_validation(self) -> bool:
        return self.longest_validation is not None or (self.can_validate and self.spent < self.limit)

    def has_room_to_validate(self, sparingly: bool) -> bool:
        """For a validation before the last. `sparingly` also holds all of them to a share of the run."""
        if sparingly and self.validating + 2 * self.validation_cost > VALIDATION_SHARE * self.limit:
            return False
        return self.can_validate and self.spent + self.validation_cost <= self.deadline
