"""PyTensor graphs of a flat draw, made fit to run in double precision and in batches."""

import contextlib
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor import scalar
from pytensor.compile import SharedVariable
from pytensor.compile.mode import JAX
from pytensor.graph import FunctionGraph
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.elemwise import CAReduce, Elemwise
from pytensor.tensor.random.type import RandomType

from .._arrays import Floats
from .._frameworks import Function
from .assembly import Density
from .normalisation import MOST_CHECKED_ROWS, SLACK

_NARROW = ("float16", "float32")
_DISPATCH = "pytensor.link.jax.dispatch"


def _is_narrow(variable: Any) -> bool:
    return isinstance(variable.type, pt.TensorType) and variable.dtype in _NARROW


def _wide(variable: Any) -> Any:
    return variable.astype("float64") if _is_narrow(variable) else variable


def _scaled_erfc(x: Any) -> Any:
    """exp(x^2) erfc(x), which PyTensor's JAX back end takes from another package."""
    near, far = pt.clip(x, -25.0, 25.0), pt.maximum(x, 25.0)
    series: Any = 1
    for odd in (11, 9, 7, 5, 3, 1):
        series = 1 - series * odd / (2 * far**2)
    return pt.switch(x < 25, pt.exp(near**2) * pt.erfc(near), series / (far * np.sqrt(np.pi)))


def _name_of(op: Any) -> str:
    return type(getattr(op, "core_op", op)).__name__


def _spectrum(matrices: Any) -> Any:
    return pt.vectorize(lambda own: pt.linalg.eigh(own)[0], "(n,n)->(n)")(matrices)


def _remade(node: Any, inputs: list[Any]) -> Any:
    op = node.op
    if isinstance(op, CheckParameterValue):
        # JAX would drop the check, and give invalid parameters a density.
        return [pt.switch(pt.all([pt.all(own) for own in inputs[1:]]), inputs[0], -np.inf)]
    if isinstance(op, Elemwise) and isinstance(op.scalar_op, scalar.Erfcx):
        return [_scaled_erfc(inputs[0].astype("float64"))]
    # The JAX back end lacks this test too.
    if _name_of(op) == "PosDefMatrix":
        return [_spectrum(inputs[0])[..., 0] > 0]
    # Even in a model of doubles, the log gamma of a small integer is taken in single precision.
    if isinstance(op, Elemwise) and _is_narrow(node.outputs[0]):
        inputs = [own.astype("float64") for own in inputs]
        return inputs if isinstance(op.scalar_op, scalar.Cast) else op.make_node(*inputs).outputs
    if isinstance(op, CAReduce) and _is_narrow(node.outputs[0]):
        return op.clone(dtype="float64", acc_dtype="float64").make_node(*inputs).outputs
    if not isinstance(op, HasInnerGraph):
        with contextlib.suppress(TypeError):
            return node.clone_with_new_inputs(inputs, strict=False).outputs
    as_before = [
        old.type.filter_variable(new.astype(old.dtype) if _is_narrow(old) else new)
        for old, new in zip(node.inputs, inputs, strict=True)
    ]
    return node.clone_with_new_inputs(as_before).outputs


def rebuilt(outputs: Sequence[Any], replacements: Mapping[Any, Any]) -> list[Any]:
    """A copy in double precision, with these inputs, and with shared data as they are now."""
    copies = dict(replacements)

    def copy_of(variable: Any) -> Any:
        if variable not in copies:
            is_data = isinstance(variable, SharedVariable) and isinstance(
                variable.type, pt.TensorType
            )
            copies[variable] = _wide(pt.constant(variable.get_value()) if is_data else variable)
        return copies[variable]

    for node in toposort(outputs, blockers=list(replacements)):
        made = _remade(node, [copy_of(own) for own in node.inputs])
        copies.update(zip(node.outputs, map(_wide, made), strict=True))
    return [copy_of(own) for own in outputs]


def is_random(variable: Any) -> bool:
    return any(isinstance(own.type, RandomType) for own in ancestors([variable]))


def _breaches(condition: Any) -> Iterator[Any]:
    if (node := condition.owner) is None:
        return
    kind = getattr(node.op, "scalar_op", None)
    if isinstance(kind, scalar.GT | scalar.GE):
        yield pt.any(node.inputs[0] < node.inputs[1] - SLACK)
    elif isinstance(kind, scalar.LT | scalar.LE):
        yield pt.any(node.inputs[0] > node.inputs[1] + SLACK)
    elif kind is None or isinstance(kind, scalar.AND | scalar.Cast):
        for own in node.inputs:
            if getattr(own, "dtype", None) == "bool":
                yield from _breaches(own)


def has_invalid_parameters(term: Any) -> Any:
    breaches = [pt.constant(np.array(False))]
    for node in toposort([term]):
        if isinstance(node.op, CheckParameterValue):
            breaches += [each for own in node.inputs[1:] for each in _breaches(own)]
        elif _name_of(node.op) == "Cholesky":
            spectrum = _spectrum(node.inputs[0][..., :MOST_CHECKED_ROWS, :MOST_CHECKED_ROWS])
            breaches.append(pt.any(spectrum[..., 0] < -SLACK * spectrum[..., -1]))
    return pt.any(pt.stack(breaches))


@contextlib.contextmanager
def _jax_back_end() -> Iterator[Any]:
    """Importing it sets JAX's precision for the whole process, so that import is undone.

    Otherwise a later import would not set it, and PyMC's own JAX samplers rely on that.
    """
    import jax

    config: Any = jax.config
    was_imported = _DISPATCH in sys.modules
    # Within a context of the user's, the setting that shows is not the one for the process.
    with ThreadPoolExecutor(1) as elsewhere:
        precision = elsewhere.submit(lambda: config.jax_enable_x64).result()
    try:
        from pytensor.link.jax.dispatch import jax_funcify

        with jax.enable_x64(True), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Skipping .* as JAX tracing would remove it")
            yield jax_funcify
    finally:
        if not was_imported:
            config.update("jax_enable_x64", precision)
            for name in [name for name in sys.modules if name.startswith(_DISPATCH)]:
                del sys.modules[name]
            parent, _, child = _DISPATCH.rpartition(".")
            vars(sys.modules[parent]).pop(child, None)


def _by_jax(make: str, z: Any, output: Any) -> Any:
    """None if JAX is missing, or lacks one of the graph's operations."""
    try:
        from . import jax_programs
    except ImportError:
        return None
    graph = FunctionGraph([z], [output], clone=True)
    try:
        # Folding a constant would otherwise call the C compiler.
        with _jax_back_end() as convert, pytensor.config.change_flags(cxx=""):
            JAX.optimizer.rewrite(graph)
            function = convert(graph)
            return getattr(jax_programs, make)(lambda x: function(x)[0], z.type.shape[0])
    except (NotImplementedError, TypeError, IndexError, ValueError):
        return None


def _row_by_row(z: Any, outputs: list[Any]) -> Function:
    function = pytensor.function([z], outputs, on_unused_input="ignore")
    function.trust_input = True

    def call(draws: Floats) -> Any:
        with np.errstate(all="ignore"):
            rows = [function(row) for row in draws]
        results = [np.array(own, float) for own in zip(*rows, strict=True)]
        return results if len(results) > 1 else results[0]

    return call


def batched(z: Any, output: Any) -> Function:
    return _by_jax("batched", z, output) or _row_by_row(z, [output])


def density_of(z: Any, log_density: Any) -> Density:
    density: Density | None = _by_jax("density_of", z, log_density)
    if density:
        return density
    try:
        both = _row_by_row(z, [log_density, pytensor.grad(log_density, z)])
    except (NotImplementedError, pytensor.gradient.NullTypeGradError):
        both = None
    return Density(_row_by_row(z, [log_density]), both)
