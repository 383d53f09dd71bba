"""What ROCm's libraries and compilers call each of our datatypes."""

from typing import NamedTuple


class Names(NamedTuple):
    hip: int
    """Its `hipDataType`."""
    bench: str
    """Its word on the command lines of the benchmark clients."""
    mlir: str
    rocblas: int | None = None
    """Its `rocblas_datatype`."""
    migraphx: tuple[int, str] | None = None
    """Its `migraphx_shape_datatype_t`, counted from fp16, and its word in a printed program."""


NAMES = {
    "fp64": Names(1, "f64_r", "f64", rocblas=152, migraphx=(2, "double")),
    "fp32": Names(0, "f32_r", "f32", rocblas=151, migraphx=(1, "float")),
    "tf32": Names(0, "f32_r", "f32"),
    "fp16": Names(2, "f16_r", "f16", rocblas=150, migraphx=(0, "half")),
    "bf16": Names(14, "bf16_r", "bf16", rocblas=168, migraphx=(14, "bf16")),
    "int8": Names(3, "i8_r", "i8", rocblas=160, migraphx=(4, "int8")),
    "int32": Names(10, "i32_r", "i32", rocblas=162),
    "fp8_e4m3": Names(28, "f8_r", "f8E4M3FN", migraphx=(12, "fp8e4m3fn")),
    "fp8_e5m2": Names(29, "bf8_r", "f8E5M2", migraphx=(13, "fp8e5m2")),
    "fp8_e4m3fnuz": Names(1000, "f8_fnuz_r", "f8E4M3FNUZ", migraphx=(11, "fp8e4m3fnuz")),
    "fp8_e5m2fnuz": Names(1001, "bf8_fnuz_r", "f8E5M2FNUZ", migraphx=(15, "fp8e5m2fnuz")),
    "mxfp4": Names(33, "f4_r", "f4E2M1FN"),
}
