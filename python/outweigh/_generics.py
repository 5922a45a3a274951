"""The type parameters of `Policy` and `Decision`, which the module from `outweigh types` fills in."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    StateT = TypeVar("StateT", default=object)
    OptionT = TypeVar("OptionT", bound=str, default=str)
    OutputsT = TypeVar("OutputsT", default=dict[str, Any])
    OutcomeT = TypeVar("OutcomeT", default=object)
else:
    # `typing` has no defaults before Python 3.13, and only a type checker needs them.
    from typing import TypeVar

    StateT, OptionT, OutputsT, OutcomeT = map(TypeVar, ["StateT", "OptionT", "OutputsT", "OutcomeT"])
