from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._arrays import floats, whole
from .._errors import InputError
from .._table import Data, Table

Operand: TypeAlias = "Value | ArrayLike"


def handle_of(x: Operand) -> Any:
    if isinstance(x, Value):
        return x._handle
    if type(x) in (float, int):  # A sweep traces thousands of models, and NumPy is slow at these.
        return _core.traced.Value(x)
    if isinstance(x, list | tuple) and any(isinstance(each, Value) for each in x):
        return join(x)._handle
    values = floats(x, "an operand", 0, 1)
    return _core.traced.data("array", values) if values.ndim else _core.traced.Value(float(values))


def _apply(name: str, *operands: Operand) -> "Value":
    return Value(getattr(_core.traced, name)(*map(handle_of, operands)))


def unary(name: str) -> Callable[[Operand], "Value"]:
    return lambda x: _apply(name, x)


def binary(name: str) -> Callable[[Operand, Operand], "Value"]:
    return lambda a, b: _apply(name, a, b)


def _reflected(name: str) -> Callable[[Operand, Operand], "Value"]:
    return lambda a, b: _apply(name, b, a)


class Value:
    """A number or a vector, which may depend on the unknowns.

    Operations act on each element, and a single number goes with any length. Arrays are data.
    """

    # So that NumPy leaves `array * value` to this class.
    __array_ufunc__ = None
    __pandas_priority__ = 10_000

    def __init__(self, _handle: Any) -> None:
        self._handle = _handle

    __neg__ = unary("negate")
    __abs__ = unary("abs")
    __add__ = binary("add")
    __radd__ = _reflected("add")
    __sub__ = binary("subtract")
    __rsub__ = _reflected("subtract")
    __mul__ = binary("multiply")
    __rmul__ = _reflected("multiply")
    __truediv__ = binary("divide")
    __rtruediv__ = _reflected("divide")
    __pow__ = binary("pow")
    __rpow__ = _reflected("pow")
    __lt__ = binary("less")
    __gt__ = binary("greater")
    __le__ = binary("at_most")
    __ge__ = binary("at_least")

    def __rmatmul__(self, matrix: ArrayLike) -> "Value":
        values = floats(matrix, "a matrix", 1, 2)
        return product(list(values.T), self) if values.ndim == 2 else _apply("dot", values, self)

    def __len__(self) -> int:
        return int(self._handle.size)

    def __getitem__(self, index: "int | slice | Value | ArrayLike") -> "Value":
        if isinstance(index, int | np.integer):
            # An IndexError is what ends a loop over the elements.
            return Value(self._handle.element(range(len(self))[index]))
        chosen = np.arange(len(self))[index] if isinstance(index, slice) else index
        if not isinstance(chosen, Value) and np.asarray(chosen).dtype == bool:
            chosen = np.arange(len(self))[np.asarray(chosen)]
        return Value(self._handle.elements(handle_of(chosen)))

    def __eq__(self, other: object) -> bool:
        raise InputError("traced values have no ==; use <, <=, > or >= inside traced.where")

    def __bool__(self) -> bool:
        raise InputError("a traced value is not known yet, so use traced.where in place of if")

    def __array__(self, *args: object, **options: object) -> NoReturn:
        raise InputError("a traced value is not known yet; use cuelbo.traced's functions on it")

    def __and__(self, other: object) -> NoReturn:
        raise InputError("traced conditions are 0 or 1: write a * b for and, and a + b for or")

    __rand__ = __or__ = __ror__ = __and__

    def __repr__(self) -> str:
        return f"<cuelbo.traced.Value of length {len(self)}>"


def data(name: str, values: ArrayLike) -> Value:
    """A copy of the values. The name is for messages."""
    return Value(_core.traced.data(name, floats(values, name, 1)))


def column(table: Data, name: str) -> Value:
    """Text becomes the number of its level, from 0, in the order of `levels`."""
    return Value(_core.traced.column(Table(table)._handle, name))


def levels(table: Data, name: str) -> list[str]:
    return list(_core.traced.levels(Table(table)._handle, name))


def where(condition: Operand, a: Operand, b: Operand) -> Value:
    """`a` where the condition is not 0, and `b` elsewhere. The side not taken may be NaN."""
    return _apply("where", condition, a, b)


def product(columns: Sequence[Operand], coefficients: Operand) -> Value:
    """The matrix with these columns of data, times a vector. `matrix @ vector` does the same."""
    return Value(_core.traced.product([handle_of(x) for x in columns], handle_of(coefficients)))


def join(parts: Sequence[Any]) -> Value:
    """The parts, end to end."""
    return Value(_core.traced.join([handle_of(x) for x in parts]))


def matrix_handle(matrix: Any) -> Any:
    """Of a value, or of a sequence of rows."""
    return handle_of(matrix if isinstance(matrix, Value) else join(list(matrix)))


def cholesky(matrix: "Operand | Sequence[Sequence[Operand]]") -> Value:
    """The lower Cholesky factor of a matrix, as a vector of its rows."""
    return Value(_core.traced.cholesky(matrix_handle(matrix)))


@overload
def scan(start: "Value | float", steps: int, step: Callable[[Value], Operand]) -> Value: ...
@overload
def scan(
    start: Sequence[Operand], steps: int, step: Callable[..., Sequence[Operand]]
) -> tuple[Value, ...]: ...
def scan(start: Any, steps: int, step: Callable[..., Any]) -> Value | tuple[Value, ...]:
    """A recurrence. It returns the state before each step, which is a number or a list of them.

    `step` is called once, with an argument for each number, and gives the next state. Each argument
    is a vector with an element for each step, so it can be mixed with data of that length.
    """
    is_list = isinstance(start, list | tuple)

    def advance(state: list[Any]) -> list[Any]:
        after = step(*map(Value, state))
        return [handle_of(x) for x in (after if isinstance(after, list | tuple) else [after])]

    first = [handle_of(x) for x in (start if is_list else [start])]
    states = tuple(map(Value, _core.traced.scan(first, whole(steps, "steps"), advance)))
    return states if is_list else states[0]
