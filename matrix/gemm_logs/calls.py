"""Turns a logged call into the axes of a `gemm` case, or refuses one that we would misread."""

import re
from dataclasses import dataclass

from ..cases import Value
from ..dtypes import DATATYPES, canonical_dtype
from ..errors import UsageError
from ..schema import located
from ..vocabulary import number_value
from .formats import Call

_ROCBLAS_GEMM = re.compile(
    r"(?:rocblas_(?P<letter>[hsdcz])?)?gemm(?P<batched>_batched|_strided_batched)?"
    r"(?P<ex>_ex)?(?:_64)?"
)
_PRECISIONS = {"h": "f16_r", "s": "f32_r", "d": "f64_r", "c": "f32_c", "z": "f64_c"}
_SCALES = {"0": "none", "false": "none", "1": "tensor", "true": "tensor", "2": "row", "3": "block"}
_OFF = ("false", "0", "0.0", "0.000000", "none")
# They steer the benchmark client, or choose a kernel that exists only in the build that logged.
_IRRELEVANT = re.compile(
    "algo|algo_method|any_stride|api|api_method|atomics_(allowed|mode|not_allowed)|aux_type|"
    "bias_source|call_count|cold_iters|device|flush|i|initialization|iters|j|kernel_name|"
    "print_kernel_info|requested_solution|rotating|scale_type|solution_(index|name)|splitk|"
    "use_gpu_timer|v|verify|wgm"
)


class PassedOver(Exception):
    """The call asks for no product. The message says what kind of call it is."""


@dataclass(frozen=True)
class LoggedGemm:
    axes: tuple[tuple[str, Value], ...]
    """With `dtype`. Each has one spelling, so that equal GEMMs from any format are equal."""
    has_native_fp8: bool
    """hipBLASLt logs OCP and FNUZ fp8 by one name, so each target is given its own kind."""


def logged_gemm(call: Call) -> LoggedGemm:
    values = _Values(call.values)
    function = values.take("function", "matmul" if call.writer != "rocblas" else "")
    if not call.values.keys() & {"m", "n", "k", "function", "api_method"}:
        raise PassedOver("lines that name no call")
    is_from_hipblaslt = call.writer == "hipblaslt" and (
        call.is_profile or "api_method" in call.values
    )
    axes = _rocblas_form(values, function) if call.writer == "rocblas" else {}
    if call.writer != "tunableop":
        values.require("m n k transa transb alpha beta lda ldb ldc a_type b_type c_type")
        values.require("compute_type")
    if is_from_hipblaslt and "algo_method" in call.values and "iters" not in call.values:
        # The activation comes last but for `iters`, in the releases that log a scale's mode as a
        # number. Their block-scaled GEMMs have a logger of their own, which leaves it out.
        is_recent = call.values.get("scalea", [""])[0].isdecimal()
        values.require("activation_type" if is_recent else "solution_index")
    axes |= _sizes(values)
    axes |= _types(values)
    axes |= _epilogue(values, axes)
    for name in ("alpha", "beta"):
        with located(name):
            axes[name] = number_value(values.take(name))
    if "workspace" in values:
        axes["workspace_mib"] = -(-values.number("workspace") >> 20)
    values.refuse_the_rest()
    names = (call.values[f"{name}_type"][0] for name in "abc")
    has_native_fp8 = is_from_hipblaslt and any(name in ("f8_r", "bf8_r") for name in names)
    return LoggedGemm(tuple(sorted(axes.items())), has_native_fp8)


class _Values:
    """A call's values. Each is taken once, so that one we do not understand is left over."""

    def __init__(self, values: dict[str, list[str]]) -> None:
        self._left = {name: one for name, one in values.items() if not _IRRELEVANT.fullmatch(name)}
        self._given = set(values)

    def __contains__(self, name: str) -> bool:
        return name in self._left

    def assume(self, name: str, value: str) -> None:
        self._left.setdefault(name, [value])
        self._given.add(name)

    def require(self, names: str) -> None:
        if missing := [name for name in names.split() if name not in self._given]:
            raise UsageError(
                f"the call has no {', '.join(missing)}. Was the line cut off, or typed by hand? "
                "We take none of the benchmark client's defaults."
            )

    def take(self, name: str, default: str = "") -> str:
        values = self._left.pop(name, [default])
        if len(values) > 1:
            raise UsageError(f"{name} is given twice. Did two processes write to one line?")
        return values[0]

    def is_on(self, name: str) -> bool:
        return self.take(name, "false").lower() not in _OFF

    def number(self, name: str, default: str = "") -> int:
        return _whole(name, self.take(name, default))

    def numbers(self, name: str, count: int | None = None) -> list[int]:
        """Take one number for each member of a group, or none if the call has none."""
        found = [_whole(name, text) for text in self._left.pop(name, [])]
        if found and count is not None and len(found) != count:
            raise UsageError(f"{name} is given {len(found)} times for {count} GEMMs.")
        return found

    def refuse_the_rest(self) -> None:
        for name, values in self._left.items():
            if any(value.lower() not in _OFF for value in values):
                raise UsageError(f"the gemm suite has no way to say {name} = {values[0]}.")


def _whole(name: str, text: str) -> int:
    if not re.fullmatch(r"\d{1,15}", text, re.ASCII):
        raise UsageError(f"{name} is {text!r}, which is no size.")
    return int(text)


def _rocblas_form(values: _Values, function: str) -> dict[str, Value]:
    """Fill in what the function's name implies."""
    form = _ROCBLAS_GEMM.fullmatch(function)
    if not form:
        if not function or re.search(r"gemm(_|$)", function):
            raise UsageError(f"the gemm suite has no way to call {function or 'no function'}.")
        raise PassedOver(f"calls of {function.removeprefix('rocblas_')}")
    precision = values.take("precision", _PRECISIONS.get(form["letter"], ""))
    if not form["ex"] and precision:
        for name in ("a_type", "b_type", "c_type", "compute_type"):
            values.assume(name, precision)
    if form["batched"]:
        values.require("batch_count")
    if form["batched"] == "_strided_batched":
        values.require("stride_a stride_b stride_c")
    # These choose among kernels or roundings for one GPU. The one that packs int8 changes the data.
    if values.take("flags") in ("1", "pack_int8x4"):
        raise UsageError("the gemm suite has no way to pack int8 by fours.")
    return {"batched": "pointers"} if form["batched"] == "_batched" else {}


def _sizes(values: _Values) -> dict[str, Value]:
    trans = "".join(values.take(name).upper().replace("C", "T") for name in ("transa", "transb"))
    if not re.fullmatch("[NT]{2}", trans):
        raise UsageError(f"{trans!r} are not two transposes.")
    ms = values.numbers("m", None if values.is_on("grouped_gemm") else 1)
    ns, ks = values.numbers("n", len(ms)), values.numbers("k", len(ms))
    batch = values.number("batch_count", "1")
    members = [index for index in range(len(ms)) if batch and ms[index] * ns[index] * ks[index]]
    if not members:
        raise PassedOver("GEMMs with a size of 0")
    axes: dict[str, Value] = {"trans": trans, "batch": batch}
    axes["shape"] = "+".join(f"{ms[index]}x{ns[index]}x{ks[index]}" for index in members)
    given = {name: values.numbers(name, len(ms)) for name in _of_each("ld", "stride_")}
    for prefix in ("ld", "stride_"):  # a function without D writes over C
        given[f"{prefix}d"] = given[f"{prefix}d"] or given[f"{prefix}c"]
    dimensions = {
        "a": (ms, ks) if trans[0] == "N" else (ks, ms),
        "b": (ks, ns) if trans[1] == "N" else (ns, ks),
        "c": (ms, ns),
        "d": (ms, ns),
    }
    pads: dict[str, list[int]] = {}
    for name, (rows, columns) in dimensions.items():
        leading = given[f"ld{name}"] or rows
        pads[name] = [leading[index] - rows[index] for index in members]
        if min(pads[name]) < 0:
            raise UsageError(f"ld{name} is less than the length of a column.")
        if any(pads[name]):
            axes[f"ld{name}"] = _joined(leading, members)
        strides = given[f"stride_{name}"]
        if batch > 1 and strides and any(strides[i] != leading[i] * columns[i] for i in members):
            axes[f"stride_{name}"] = _joined(strides, members)
    distinct_pads = {pad for each in pads.values() for pad in each}
    if len(distinct_pads) == 1:
        axes = {name: value for name, value in axes.items() if name not in _of_each("ld")}
        axes["pad"] = distinct_pads.pop()
    return axes


def _of_each(*prefixes: str) -> list[str]:
    return [prefix + matrix for prefix in prefixes for matrix in "abcd"]


def _joined(numbers: list[int], members: list[int]) -> str:
    return "+".join(str(numbers[index]) for index in members)


def _types(values: _Values) -> dict[str, Value]:
    a, b, c = (_dtype(values, f"{name}_type") for name in "abc")
    if (d := _dtype(values, "d_type", c)) != c:
        raise UsageError(f"the gemm suite has one type for C and D, and these are {c} and {d}.")
    compute = _dtype(values, "compute_type", DATATYPES[a].usual_compute)
    is_fast = values.take("math_mode") in ("1", "rocblas_xf32_xdl_math_op", "xf32_xdl_math_op")
    if (a, b) == ("fp32", "fp32") and (is_fast or compute == "tf32"):
        a = b = compute = "tf32"
    return {"dtype": a, "b": b, "out": d, "compute": compute}


def _dtype(values: _Values, name: str, default: str = "") -> str:
    # hipBLASLt's profile puts c_ before a compute type, and rocBLAS's log misspells int32.
    text = values.take(name, default).removeprefix("c_").replace("i_r32", "i32")
    text = _PRECISIONS.get(text, text)
    try:
        if (dtype := canonical_dtype(text)) in DATATYPES:
            return dtype
    except UsageError:
        pass
    raise UsageError(f"the gemm suite has no way to say {name} = {text}.")


def _epilogue(values: _Values, types: dict[str, Value]) -> dict[str, Value]:
    axes: dict[str, Value] = {}
    parts = [values.take("activation_type", "none").lower()]
    if values.is_on("bias_vector"):
        parts.insert(0, "bias")
        if (bias := _dtype(values, "bias_type", str(types["out"]))) != types["out"]:
            axes["bias"] = bias
    values.take("bias_type")  # it is logged even without a bias
    if types["batch"] == 1:
        values.take("bias_stride")
    axes["epilogue"] = "_".join(part for part in parts if part != "none") or "none"
    modes = {_SCALES.get(values.take(name, "0"), "") for name in ("scalea", "scaleb")}
    if "mxfp4" in (types["dtype"], types["b"]):
        modes = {"none"} if modes <= {"none", "block"} else {""}  # its block scales are implied
    if len(modes) > 1 or not modes <= {"none", "tensor", "row"}:
        raise UsageError("the gemm suite scales A and B alike, by the tensor or by the row.")
    axes["scale"] = modes.pop()
    axes["scale_output"] = "tensor" if values.is_on("scalec") | values.is_on("scaled") else "none"
    return axes
