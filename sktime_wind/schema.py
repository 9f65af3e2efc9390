"""How each part of a fitted estimator saves and loads itself, under names that outlive the code's."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

BUILDERS: dict[str, Callable[["State"], Any]] = {}  # by kind


class State(dict[str, Any]):
    """A part's fields by their saved names. It knows no class, so a migration can make and change one."""

    def __init__(self, kind: str, version: int = 1, /, **fields: Any) -> None:
        super().__init__(fields)
        self.kind, self.version = kind, version


def saved_as(fields: str, **renamed: str) -> dict[str, str]:
    """The attribute of each saved name. It is its namesake, but for underscores, unless it was `renamed`."""
    return {name.strip("_"): name for name in fields.split()} | renamed


def adding(**fields: Any) -> Callable[[dict], dict]:
    """The migration to a version that has these further fields."""
    return lambda state: state | fields


class Schema:
    """What is saved of a part: its kind, and the `fields` that are saved under their own names.

    A field that has been renamed is given as `saved_name="new_name"`. Any other change takes a further
    migration, which turns the state of the version before it into that of the next.
    """

    def __init__(
        self, kind: str, fields: str, migrations: tuple[Callable[[dict], dict], ...] = (), **renamed: str
    ) -> None:
        self.kind = kind
        self.migrations = migrations
        self.version = 1 + len(migrations)
        self.attributes = saved_as(fields, **renamed)

    def __set_name__(self, owner: type["Part"], name: str) -> None:
        BUILDERS[self.kind] = owner.from_state


class Part:
    """A frozen dataclass with a `Schema`."""

    schema: ClassVar[Schema]

    def to_state(self) -> State:
        """The saved fields, in which other parts are still objects."""
        fields = {name: getattr(self, attribute) for name, attribute in self.schema.attributes.items()}
        return State(self.schema.kind, self.schema.version, **fields)

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The part, from the state of this version or an earlier one."""
        if state.version > cls.schema.version:
            raise ValueError(f"This model holds a newer kind of {state.kind}. Upgrade sktime_wind.")
        fields: dict[str, Any] = state
        for migrate in cls.schema.migrations[state.version - 1 :]:
            fields = migrate(fields)
        return cls(**{attribute: assemble(fields[name]) for name, attribute in cls.schema.attributes.items()})

    def __deepcopy__(self, memo: dict) -> Self:
        return self  # it never changes


def assemble(value: Any) -> Any:
    """The value with each `State` in it turned into its part."""
    if isinstance(value, State):
        if value.kind not in BUILDERS:
            raise ValueError(f"{value.kind!r} is no part of this sktime_wind. A newer release may have it.")
        return BUILDERS[value.kind](value)
    if type(value) is dict:
        return {key: assemble(item) for key, item in value.items()}
    return type(value)(map(assemble, value)) if type(value) in (list, tuple) else value
